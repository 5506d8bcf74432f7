//! Sends one logical client's operations, each until it is answered, and records every attempt.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::future::join;
use kafkatable::{
    Answer, Kind, Method, Request,
    client::{Connection, Failure},
};
use kafkatable_runfolder::{Clock, history::Attempt, latency::Sample};

use crate::{
    Load, Replicas,
    journal::{Draft, Page},
    pace::{Pace, Slot},
    route::Route,
    workload::for_strings,
};

/// After a failover a client stays away from its own replica this long.
const AWAY_NS: i64 = 250_000_000;
/// A load of so many operations has no end in time, so an operation is given up after this long.
const PATIENCE_NS: i64 = 30_000_000_000;

/// What the clients on one thread share.
pub struct Line {
    pub clock: Clock,
    pub pace: Pace,
    pub page: Rc<RefCell<Page>>,
    pub timeout: Duration,
    /// Operations that begin earlier are warm-up.
    measure_from_ns: i64,
    pub connections: Vec<Connection>,
    pub replicas: Replicas,
    /// By shard, its replicas' places among all.
    holders: Vec<Vec<usize>>,
    kind: Kind,
    value_bytes: usize,
}

impl Line {
    pub fn new(load: &Load, replicas: Replicas, clock: Clock, pace: Pace, measure_from_ns: i64) -> Self {
        let mut holders = vec![Vec::new(); replicas.shards().count()];
        replicas.targets.iter().enumerate().for_each(|(place, target)| holders[target.shard.index()].push(place));
        Self {
            clock,
            pace,
            page: Rc::default(),
            timeout: load.timeout,
            measure_from_ns,
            connections: replicas.connections(),
            replicas,
            holders,
            kind: load.kind,
            value_bytes: load.value_bytes,
        }
    }

    /// The request as this kind of table takes it.
    fn phrase<'a>(&self, request: Request<'a>, value: &'a mut String) -> Request<'a> {
        match self.kind {
            Kind::Counters => request,
            Kind::Strings => Request { op: for_strings(request, self.value_bytes, value), ..request },
        }
    }
}

/// Where an operation's first attempt goes.
#[derive(Clone, Copy)]
pub enum To {
    Usual,
    /// So many replicas further on.
    Next(usize),
    /// As usual, but cancelled after this long.
    Briefly(Duration),
}

pub struct Session<'a> {
    line: &'a Line,
    /// Its usual replica among those of any shard, modulo their number.
    home: usize,
    /// The replica that last stood in for `home`, by its place among all, and until when it does.
    refuge: Cell<(usize, i64)>,
    /// Whether it asks only `home`, once. Its line then has one shard's replicas, and its keys are moved there.
    alone: bool,
    quota: Cell<u64>,
    draft: RefCell<Draft>,
}

/// How sending one request went.
struct Sent {
    method: Method,
    answer: Option<()>,
    replica: usize,
    start_ns: i64,
    end_ns: i64,
    failed_attempts: u32,
}

/// The methods that send return `None` when the client has to stop: the load is over, or there was no answer.
impl<'a> Session<'a> {
    /// A client that may start `quota` operations after the warm-up.
    pub fn new(line: &'a Line, home: usize, quota: u64) -> Self {
        let draft = RefCell::new(Draft::new(&line.page));
        Self { line, home, refuge: Cell::new((home, 0)), alone: false, quota: Cell::new(quota), draft }
    }

    pub fn alone(line: &'a Line, replica: usize) -> Self {
        Self { alone: true, ..Self::new(line, replica, u64::MAX) }
    }

    /// The most that any shard has.
    pub fn replicas(&self) -> usize {
        self.line.holders.iter().map(Vec::len).max().unwrap_or(0)
    }

    pub fn commit(&self) {
        self.draft.borrow_mut().commit();
    }

    /// A new operation.
    pub async fn perform(&self, request: Request<'_>, to: To) -> Option<()> {
        let slot = self.slot().await?;
        self.record(slot, &self.send(request, to, slot).await)
    }

    /// Two new operations at once, of different clients.
    pub async fn perform_both(&self, first: Request<'_>, second: Request<'_>) -> Option<()> {
        // The first must not wait for the second's slot: that would count as its latency.
        let (first, second) = join(self.perform(first, To::Usual), self.perform(second, To::Usual)).await;
        first.and(second)
    }

    /// A new operation that is sent twice at once.
    pub async fn perform_twice(&self, request: Request<'_>, second: To) -> Option<()> {
        let slot = self.slot().await?;
        let (one, other) = join(self.send(request, To::Usual, slot), self.send(request, second, slot)).await;
        let both_answered = one.answer.and(other.answer);
        let (start_ns, failed_attempts) =
            (one.start_ns.min(other.start_ns), one.failed_attempts + other.failed_attempts);
        let first = std::cmp::min_by_key(one, other, |sent| (sent.answer.is_none(), sent.end_ns));
        self.record(slot, &Sent { start_ns, failed_attempts, ..first });
        both_answered
    }

    /// An operation that has been answered, once more.
    pub async fn resend(&self, request: Request<'_>, to: To) -> Option<()> {
        self.send(request, to, Slot::default()).await.answer
    }

    async fn slot(&self) -> Option<Slot> {
        self.quota.set(self.quota.get().checked_sub(1)?);
        self.line.pace.slot().await
    }

    fn record(&self, slot: Slot, sent: &Sent) -> Option<()> {
        let planned_ns = slot.planned_ns.unwrap_or(sent.start_ns);
        if planned_ns < self.line.measure_from_ns {
            self.quota.set(self.quota.get() + 1);
            return sent.answer;
        }
        self.line.page.borrow_mut().samples.push(Sample {
            method: sent.method,
            replica: sent.replica as u16,
            planned_ns,
            sent_ns: sent.start_ns,
            end_ns: sent.end_ns,
            answered: sent.answer.is_some(),
            failed_attempts: sent.failed_attempts,
        });
        sent.answer
    }

    /// Offers a replica a key of the next shard. It has to refuse, so only an answer is recorded.
    pub async fn misroute(&self, request: Request<'_>) {
        let Line { clock, connections, replicas, timeout, .. } = self.line;
        let (replica, start_ns) = (self.home % connections.len(), clock.now_ns());
        let own = replicas.targets[replica].shard;
        let Some(other) = own.shards().all().cycle().nth(own.number()).filter(|&other| other != own) else { return };
        let (key, mut value) = (other.own_key(request.key), String::new());
        let request = self.line.phrase(Request { key: &key, ..request }, &mut value);
        if let Ok(answer) = connections[replica].attempt(request, *timeout).await {
            self.note(request, replica, Slot::default(), start_ns, &Ok(answer));
        }
    }

    /// Adds the row of an attempt that has just ended, and returns that time.
    pub fn note(
        &self,
        request: Request<'_>,
        replica: usize,
        slot: Slot,
        start_ns: i64,
        result: &Result<Answer, Failure>,
    ) -> i64 {
        let end_ns = self.line.clock.now_ns();
        self.draft.borrow_mut().add(&Attempt {
            request,
            replica: &self.line.replicas.targets[replica].name,
            planned_ns: slot.planned_ns,
            start_ns,
            end_ns,
            result: result.as_ref().map(Answer::borrowed).map_err(Failure::status),
        });
        end_ns
    }

    /// Where among `holders` an operation starts, unless it is told otherwise.
    fn usual(&self, holders: &[usize], now_ns: i64) -> usize {
        let (refuge, until_ns) = self.refuge.get();
        let standing_in = || holders.iter().position(|&replica| replica == refuge);
        (now_ns < until_ns).then(standing_in).flatten().unwrap_or(self.home)
    }

    async fn send(&self, request: Request<'_>, to: To, slot: Slot) -> Sent {
        let Line { clock, pace, connections, replicas, .. } = self.line;
        let moved = self.alone.then(|| replicas.targets[self.home].shard.own_key(request.key));
        let mut value = String::new();
        let request = self.line.phrase(Request { key: moved.as_deref().unwrap_or(request.key), ..request }, &mut value);
        let holders = &self.line.holders[replicas.shards().of_key(request.key).index()];
        let first_ns = clock.now_ns();
        let usual = self.usual(holders, first_ns);
        let (first, mut timeout) = match to {
            To::Next(steps) if !self.alone => (usual + steps, self.line.timeout),
            To::Briefly(limit) => (usual, limit),
            _ => (usual, self.line.timeout),
        };
        let mut route = Route::new(first, holders.len());
        let (mut start_ns, mut failed_attempts) = (first_ns, 0);
        loop {
            let replica = holders[route.replica()];
            let result = connections[replica].attempt(request, timeout).await;
            let end_ns = self.note(request, replica, slot, start_ns, &result);
            failed_attempts += u32::from(result.is_err());
            let gives_up =
                || self.alone || pace.is_drained(end_ns) || (!pace.has_end() && end_ns - first_ns > PATIENCE_NS);
            let Some(pause) = result.as_ref().err().and_then(|failure| route.failed(failure)).filter(|_| !gives_up())
            else {
                if failed_attempts > 0 && matches!(to, To::Usual) {
                    self.refuge.set((replica, end_ns + AWAY_NS));
                }
                let (method, answer) = (request.op.method(), result.is_ok().then_some(()));
                return Sent { method, answer, replica, start_ns: first_ns, end_ns, failed_attempts };
            };
            Route::wait(pause).await;
            (start_ns, timeout) = (clock.now_ns(), self.line.timeout);
        }
    }
}
