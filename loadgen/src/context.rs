//! What the logical clients on one thread share.

use std::{cell::RefCell, rc::Rc, time::Duration};

use kafkatable::{
    Client, Kind, Request, Shard,
    client::{Connection, Error, Options},
};
use kafkatable_runfolder::Clock;

use crate::{Load, Replicas, journal::Page, pace::Pace, workload::for_strings};

pub struct Context {
    pub clock: Clock,
    pub pace: Pace,
    pub page: Rc<RefCell<Page>>,
    pub timeout: Duration,
    /// Operations that begin earlier are warm-up.
    pub measure_from_ns: i64,
    pub connections: Vec<Connection>,
    pub replicas: Replicas,
    /// The first error that kept a client from making any attempt.
    pub error: RefCell<Option<Error>>,
    /// By shard, its replicas' indices among all.
    by_shard: Vec<Vec<usize>>,
    kind: Kind,
    value_bytes: usize,
}

impl Context {
    pub fn new(load: &Load, replicas: Replicas, clock: Clock, pace: Pace, measure_from_ns: i64) -> Self {
        let mut by_shard = vec![Vec::new(); replicas.shards().count()];
        replicas.targets.iter().enumerate().for_each(|(index, target)| by_shard[target.shard.index()].push(index));
        Self {
            clock,
            pace,
            page: Rc::default(),
            timeout: load.timeout,
            measure_from_ns,
            connections: replicas.connections(),
            replicas,
            error: RefCell::default(),
            by_shard,
            kind: load.kind,
            value_bytes: load.value_bytes,
        }
    }

    /// The indices of a shard's replicas.
    pub fn replicas_of(&self, shard: Shard) -> &[usize] {
        &self.by_shard[shard.index()]
    }

    /// A client for each shard, on only its replicas. One for all would wait for other shards' replicas that hang.
    pub fn clients(&self) -> Result<Vec<Client>, Error> {
        let options = Options { attempt_timeout: self.timeout, ..Options::default() };
        let connections = |replicas: &[usize]| replicas.iter().map(|&index| self.connections[index].clone()).collect();
        self.by_shard.iter().map(|replicas| Client::over(connections(replicas), options.clone())).collect()
    }

    /// The most replicas that any shard has.
    pub fn replicas_per_shard(&self) -> usize {
        self.by_shard.iter().map(Vec::len).max().unwrap_or(0)
    }

    /// The request as this kind of table takes it. `value` is the buffer for the value of a set.
    pub fn adapt<'a>(&self, request: Request<'a>, value: &'a mut String) -> Request<'a> {
        match self.kind {
            Kind::Counters => request,
            Kind::Strings => Request { op: for_strings(request, self.value_bytes, value), ..request },
        }
    }
}
