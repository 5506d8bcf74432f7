//! The replicas that a client was given, and what they say that they hold.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

use super::{Code, Connection, Error, Failure, Options, Tour};
use crate::{Kind, Shape, Shard, Shards, text::Quoted, wire};

/// How long a new client waits for the replicas that are slow to say what they hold.
const FIRST_LOOK: Duration = Duration::from_millis(100);

/// What a replica holds. The default is that of one which does not say: a whole table of counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holding {
    pub kind: Kind,
    pub shard: Shard,
    /// Of its topics.
    pub prefix: Option<String>,
    /// The id of its Kafka cluster.
    pub cluster: Option<String>,
}

impl Holding {
    pub fn shape(&self) -> Shape {
        Shape::of(self.kind, self.shard)
    }

    /// False if the two are known to be of different tables.
    pub fn fits_with(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        self.shape() == other.shape() && agree(&self.prefix, &other.prefix) && agree(&self.cluster, &other.cluster)
    }
}

impl fmt::Display for Holding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.shape())?;
        self.prefix.iter().try_for_each(|prefix| write!(f, " under the prefix {}", Quoted(prefix)))?;
        self.cluster.iter().try_for_each(|cluster| write!(f, " on the cluster {}", Quoted(cluster)))
    }
}

impl TryFrom<wire::DescribeResponse> for Holding {
    type Error = Failure;

    fn try_from(response: wire::DescribeResponse) -> Result<Self, Failure> {
        let kind = usize::try_from(response.table).ok().and_then(|number| Kind::ALL.get(number));
        let shard = Shards::new(response.shards as usize).and_then(|shards| shards.numbered(response.shard as usize));
        let unknown = || Failure::new(Code::Internal, "it describes a table that this client does not know");
        let (&kind, shard) = kind.zip(shard).ok_or_else(unknown)?;
        Ok(Self {
            kind,
            shard,
            prefix: Some(response.prefix),
            cluster: Some(response.cluster).filter(|id| !id.is_empty()),
        })
    }
}

pub struct Directory {
    pub replicas: Vec<Connection>,
    pub options: Options,
    /// The first replica that said what it holds. All others must be of its table.
    first: OnceLock<(usize, Arc<Holding>)>,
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
    pub fn admit(&self, replica: usize, holding: &Arc<Holding>) -> Result<(), Error> {
        self.compare(self.first.get_or_init(|| (replica, Arc::clone(holding))), replica, holding)
    }

    fn compare(&self, (first, known): &(usize, Arc<Holding>), replica: usize, holding: &Holding) -> Result<(), Error> {
        let named =
            |replica: usize, holding: &Holding| Box::new((self.replicas[replica].address().clone(), holding.clone()));
        match known.fits_with(holding) {
            true => Ok(()),
            false => Err(Error::Mixed { first: named(*first, known), second: named(replica, holding) }),
        }
    }
}
