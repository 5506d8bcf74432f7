//! The client: routing to shards, failover between replicas, and retries under one xid.

mod address;
mod call;
mod connection;
mod directory;
mod error;
mod link;
mod messages;
mod sequence;
mod tour;

use std::{sync::Arc, time::Duration};

pub use address::Address;
pub use connection::Connection;
pub(crate) use directory::Directory;
pub use error::{Error, Failure, Unanswered};
pub(crate) use messages::Messages;
use sequence::Sequence;
use tokio::time::Instant;
pub use tonic::Code;
pub(crate) use tour::Tour;
pub use tour::pause_after;

pub use crate::tls::Tls;
use crate::{
    Answer, Kind, Op, Outcome, Shape, Shards, Value, Xid,
    live::{self, Content, Update, Watch},
    wire::ScanRequest,
};

/// What became of an inc that was answered. `value` is the key's value afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "an inc can be refused"]
pub enum Inc {
    Applied {
        value: i32,
    },
    BelowZero {
        value: i32,
    },
    Overflow {
        value: i32,
    },
    /// It is in the log, but the replica does not tell whether it was applied or refused. Java replicas answer so.
    Accepted,
}

impl From<Answer> for Inc {
    fn from(answer: Answer) -> Self {
        match (answer.outcome, answer.count()) {
            (Outcome::Applied, Some(value)) => Self::Applied { value },
            (Outcome::BelowZero, Some(value)) => Self::BelowZero { value },
            (Outcome::Overflow, Some(value)) => Self::Overflow { value },
            _ => Self::Accepted,
        }
    }
}

#[derive(Clone)]
pub struct Options {
    /// How long one replica gets before the next is asked.
    pub attempt_timeout: Duration,
    /// How long a request is retried.
    pub deadline: Duration,
    pub tls: Option<Tls>,
}

impl Default for Options {
    fn default() -> Self {
        Self { attempt_timeout: Duration::from_secs(2), deadline: Duration::from_secs(10), tls: None }
    }
}

/// One logical client, with one request outstanding. Concurrent callers each take a [`fork`](Self::fork).
///
/// It takes any list of a table's replicas, learns from them which shard each holds, and sends every key to its own.
pub struct Client {
    directory: Arc<Directory>,
    /// By shard, the replica to ask first: the one that answered last, unless it has failed since.
    preferred: Vec<usize>,
    xids: Sequence,
}

impl Client {
    /// A client with a fresh id. It connects on first use.
    pub fn new(replicas: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Self::with_options(replicas, Options::default())
    }

    pub fn with_options(replicas: impl IntoIterator<Item: AsRef<str>>, options: Options) -> Result<Self, Error> {
        let connect = |address: &str| Ok(Connection::new(address.parse()?, options.tls.clone()));
        let replicas = replicas.into_iter().map(|address| connect(address.as_ref())).collect::<Result<Vec<_>, _>>()?;
        if replicas.is_empty() {
            return Err(Error::NoReplicas);
        }
        Ok(Self { directory: Directory::new(replicas, options), preferred: Vec::new(), xids: Sequence::fresh() })
    }

    /// Another client, with a fresh id, on the same connections.
    pub fn fork(&self) -> Self {
        Self { directory: Arc::clone(&self.directory), preferred: self.preferred.clone(), xids: Sequence::fresh() }
    }

    /// What the table holds, and in how many shards.
    pub async fn shape(&self) -> Result<Shape, Error> {
        self.directory.shape(None, self.deadline()).await
    }

    /// The xid that the next request will carry. Store it first, and the request can be repeated after a crash.
    pub fn next_xid(&self) -> &Xid {
        self.xids.peek()
    }

    /// Sends the next request under `xid`, as a program does that has stored [`next_xid`](Self::next_xid) and crashed.
    ///
    /// Later requests keep that client id. Their counters follow `xid` and every counter that this `Client` has used
    /// under the id, so none of them is taken for a retry.
    pub fn resume_at(&mut self, xid: Xid) {
        self.xids.move_to(xid);
    }

    /// Sends the request of an [`Error::Unknown`] again. It runs at most once, and later requests keep their xids.
    ///
    /// A table keeps only each client's last answer. So retry a write before the next request of the client that sent
    /// it; after that the result is [`Error::Stale`]. `Inc::from` reads the answer to an inc.
    pub async fn retry(&mut self, request: &Unanswered) -> Result<Answer, Error> {
        let Unanswered { xid, key, op } = request;
        self.send(xid.clone(), key, op.borrowed()).await.map_err(|error| match error {
            // Nothing was sent this time, but the first time something was.
            Error::Unreachable { replica, failure } | Error::ShardDown { replica, failure, .. } => {
                Error::Unknown { xid: xid.clone(), request: Box::new(request.clone()), replica, failure }
            }
            error => error,
        })
    }

    /// Adds to a counter.
    pub async fn inc(&mut self, key: &str, amount: i32) -> Result<Inc, Error> {
        self.call(key, Op::Inc(amount)).await.map(Inc::from)
    }

    /// A counter's value, which is 0 if it has never been written.
    pub async fn get(&mut self, key: &str) -> Result<i32, Error> {
        Ok(self.call(key, Op::Get).await?.count().unwrap_or(0))
    }

    /// Stores or replaces a string.
    pub async fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.call(key, Op::Set(value)).await.map(drop)
    }

    /// A string, or `None` if the key is missing.
    pub async fn lookup(&mut self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.call(key, Op::Lookup).await?.value.and_then(Value::text))
    }

    /// Removes a string. Returns false if the replica says that it was not there.
    pub async fn remove(&mut self, key: &str) -> Result<bool, Error> {
        Ok(self.call(key, Op::Remove).await?.outcome != Outcome::NotFound)
    }

    /// All counters that start with `key_prefix`, as of one offset. It includes every request that was answered before
    /// this call. For strings or shards there is [`scan_shards`](Self::scan_shards).
    pub async fn scan(&mut self, key_prefix: &str) -> Result<Update, Error> {
        self.scan_with(&ScanRequest { key_prefix: key_prefix.to_owned(), allow_stale: false }).await
    }

    /// A [`scan`](Self::scan) that may allow a stale state.
    pub async fn scan_with(&mut self, request: &ScanRequest) -> Result<Update, Error> {
        match self.directory.shape(Some(Kind::Counters), self.deadline()).await?.shards {
            Shards::ONE => self.scan_shards(request).await?.remove(0),
            shards => Err(Error::Sharded(shards)),
        }
    }

    /// A scan of each shard, in their order. Each is as of an offset of its own, and fails by itself.
    pub async fn scan_shards<V: Content>(&self, request: &ScanRequest) -> Result<Vec<Result<Update<V>, Error>>, Error> {
        live::scan_shards(&self.directory, request, self.deadline()).await
    }

    /// Follows the counters that start with `key_prefix`. The watch makes connections of its own.
    pub fn watch(&self, key_prefix: &str, interval: Duration) -> Watch {
        self.watch_as(key_prefix, interval)
    }

    /// A [`watch`](Self::watch) of any kind of table: `watch_as::<String>` for strings.
    pub fn watch_as<V: Content>(&self, key_prefix: &str, interval: Duration) -> Watch<V> {
        Watch::through(&self.directory, None, key_prefix, interval)
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.directory.options.deadline
    }

    async fn call(&mut self, key: &str, op: Op<&str>) -> Result<Answer, Error> {
        // Taken before the first await: a caller that drops this future must not reuse the counter.
        let xid = self.xids.take();
        self.send(xid, key, op).await
    }

    async fn send(&mut self, xid: Xid, key: &str, op: Op<&str>) -> Result<Answer, Error> {
        let (directory, deadline) = (&*self.directory, self.deadline());
        let shard = directory.shape(Some(op.method().kind()), deadline).await?.shards.of_key(key);
        self.preferred.resize(shard.shards().count(), 0);
        let mut tour = Tour::new(directory, Some(shard), self.preferred[shard.index()], deadline);
        loop {
            let replica = match (tour.next().await, tour.open()) {
                (Ok(replica), _) => replica,
                (Err(_), Some((replica, failure))) => {
                    let request = Box::new(Unanswered { xid: xid.clone(), key: key.into(), op: op.map(str::to_owned) });
                    return Err(Error::Unknown { xid, request, replica, failure });
                }
                (Err(error), None) => return Err(error),
            };
            self.preferred[shard.index()] = replica;
            match directory.replicas[replica].attempt(xid.request(key, op), tour.attempt_limit()).await {
                Ok(answer) if answer.outcome == Outcome::Stale => return Err(Error::Stale { xid }),
                Ok(answer) => return Ok(answer),
                Err(failure) => {
                    // The time may be up, and then it is for the next request to try another.
                    self.preferred[shard.index()] = (replica + 1) % directory.replicas.len();
                    tour.fail(replica, failure);
                }
            }
        }
    }
}
