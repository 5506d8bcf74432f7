//! The replicas that a client was given, and what they say that they hold.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

use super::{Connection, Error, Options, Tour};
use crate::{Description, Kind, Shape};

/// How long a new client waits for the replicas that are slow to say what they hold.
const FIRST_LOOK: Duration = Duration::from_millis(100);

pub struct Directory {
    pub replicas: Vec<Connection>,
    pub options: Options,
    /// The first replica that said what it holds. All others must be of its table.
    first: OnceLock<(usize, Arc<Description>)>,
}

impl Directory {
    pub fn new(replicas: Vec<Connection>, options: Options) -> Arc<Self> {
        Arc::new(Self { replicas, options, first: OnceLock::new() })
    }

    /// The same replicas and the same table, over connections of its own.
    pub fn separate(&self) -> Arc<Self> {
        let replicas = self.replicas.iter().map(Connection::separate).collect();
        Arc::new(Self { replicas, options: self.options.clone(), first: self.first.clone() })
    }

    /// The table's shape, from whichever replica tells it first. `kind` is the one that the caller needs.
    pub async fn shape(&self, kind: Option<Kind>, deadline: Instant) -> Result<Shape, Error> {
        loop {
            match self.first.get().map(|(_, holding)| holding.shape()) {
                Some(shape) if kind.is_none_or(|kind| kind == shape.kind) => return Ok(shape),
                Some(shape) => return Err(Error::WrongKind(shape.kind)),
                None => Box::pin(self.discover(deadline)).await?,
            }
        }
    }

    /// Hears all that answer promptly before any is used, so that a list with another table's replica writes nothing.
    async fn discover(&self, deadline: Instant) -> Result<(), Error> {
        let limit = self.options.attempt_timeout;
        let ask = |replica: Connection| async move { _ = replica.holding(limit).await };
        let mut asked = JoinSet::from_iter(self.replicas.iter().cloned().map(ask));
        let all = async { while asked.join_next().await.is_some() {} };
        _ = timeout(FIRST_LOOK.min((deadline - Instant::now()) / 4), all).await;
        asked.detach_all();
        let heard =
            self.replicas.iter().enumerate().filter_map(|(place, replica)| Some((place, replica.known_holding()?)));
        let heard: Vec<_> = heard.collect();
        heard.iter().try_for_each(|(replica, holding)| self.compare(&heard[0], *replica, holding))?;
        Tour::new(self, None, 0, deadline).next().await.map(drop)
    }

    /// Fails if `replica` is of another table than the others.
    pub fn admit(&self, replica: usize, holding: &Arc<Description>) -> Result<(), Error> {
        self.compare(self.first.get_or_init(|| (replica, Arc::clone(holding))), replica, holding)
    }

    fn compare(
        &self,
        (first, known): &(usize, Arc<Description>),
        replica: usize,
        holding: &Description,
    ) -> Result<(), Error> {
        let named = |replica: usize, holding: &Description| {
            Box::new((self.replicas[replica].address().clone(), holding.clone()))
        };
        match known.fits_with(holding) {
            true => Ok(()),
            false => Err(Error::Mixed { first: named(*first, known), second: named(replica, holding) }),
        }
    }
}
