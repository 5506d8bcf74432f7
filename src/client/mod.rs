//! The client: failover between replicas, and retries under one xid.

mod connection;
mod messages;
mod route;
mod unary;

use std::time::Duration;

pub use connection::{Address, Connection, Failure};
pub(crate) use messages::Messages;
pub use route::Route;
use tokio::time::Instant;
pub use tonic::Code;

pub use crate::tls::Tls;
use crate::{
    Answer, Op, Outcome, Xid,
    live::{self, Update},
    wire::ScanRequest,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no replica was given")]
    NoReplicas,
    #[error("{0:?} is not an address of the form HOST:PORT")]
    Address(String),
    /// The request did not run.
    #[error("{replica} rejected the request: {failure}")]
    Rejected { replica: Address, failure: Failure },
    /// The request did not run: it never left this machine.
    #[error("no replica could be reached; the last was {replica}: {failure}")]
    Unreachable { replica: Address, failure: Failure },
    /// A scan changes nothing, so it can simply be repeated.
    #[error("no replica gave a whole scan; the last attempt, at {replica}, ended with: {failure}")]
    Incomplete { replica: Address, failure: Failure },
    /// The request may or may not run. Only a retry under `xid` is safe: see [`Client::resume_at`].
    #[error("the outcome is unknown; the last attempt, at {replica}, ended with: {failure}")]
    Unknown { xid: Xid, replica: Address, failure: Failure },
    /// This call ran nothing, though an earlier one under the same xid may have.
    #[error("stale xid: the client has already used a higher counter, or this one for another request")]
    Stale { xid: Xid },
}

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
pub struct Client {
    replicas: Vec<Connection>,
    options: Options,
    route: Route,
    xid: Xid,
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
        Ok(Self { route: Route::new(0, replicas.len()), replicas, options, xid: Xid::fresh() })
    }

    /// Another client, with a fresh id, on the same connections.
    pub fn fork(&self) -> Self {
        Self { replicas: self.replicas.clone(), options: self.options.clone(), route: self.route, xid: Xid::fresh() }
    }

    /// The xid that the next request will carry. Store it first, and the request can be repeated after a crash.
    pub fn next_xid(&self) -> &Xid {
        &self.xid
    }

    /// Sends the next request under `xid`, and later ones under the counters that follow it.
    pub fn resume_at(&mut self, xid: Xid) {
        self.xid = xid;
    }

    pub async fn inc(&mut self, key: &str, amount: i32) -> Result<Inc, Error> {
        let (xid, answer) = self.call(key, Op::Inc(amount)).await?;
        match (answer.outcome, answer.value) {
            (Outcome::Stale, _) => Err(Error::Stale { xid }),
            (Outcome::Applied, Some(value)) => Ok(Inc::Applied { value }),
            (Outcome::BelowZero, Some(value)) => Ok(Inc::BelowZero { value }),
            (Outcome::Overflow, Some(value)) => Ok(Inc::Overflow { value }),
            _ => Ok(Inc::Accepted),
        }
    }

    pub async fn get(&mut self, key: &str) -> Result<i32, Error> {
        Ok(self.call(key, Op::Get).await?.1.value.unwrap_or(0))
    }

    /// All keys that start with `key_prefix`, as of one offset. It includes every request that was answered before
    /// this call, and writes nothing to the log.
    pub async fn scan(&mut self, key_prefix: &str) -> Result<Update, Error> {
        self.scan_with(&ScanRequest { key_prefix: key_prefix.to_owned(), allow_stale: false }).await
    }

    /// A scan that may allow a stale state. A replica is left when it sends no page for the attempt's timeout.
    pub async fn scan_with(&mut self, request: &ScanRequest) -> Result<Update, Error> {
        let deadline = Instant::now() + self.options.deadline;
        self.route.begin();
        loop {
            let connection = &self.replicas[self.route.replica()];
            let limit = deadline - Instant::now();
            let failure = match live::scan(connection, request, self.options.attempt_timeout, limit).await {
                Ok(update) => return Ok(update),
                Err(failure) => failure,
            };
            let replica = connection.address().clone();
            match self.pause_before(deadline, &failure) {
                Some(pause) => Route::wait(pause).await,
                None if failure.is_final() => return Err(Error::Rejected { replica, failure }),
                None if failure.sent => return Err(Error::Incomplete { replica, failure }),
                None => return Err(Error::Unreachable { replica, failure }),
            }
        }
    }

    /// Follows the keys that start with `key_prefix`, on this client's connections.
    pub fn watch(&self, key_prefix: &str, interval: Duration) -> live::Watch {
        live::Watch::new(self.replicas.clone(), key_prefix, interval).reach_within(self.options.deadline)
    }

    /// Moves on to the next replica. `None` if a retry cannot help, or would come too late.
    fn pause_before(&mut self, deadline: Instant, failure: &Failure) -> Option<Duration> {
        self.route.failed(failure).filter(|&pause| Instant::now() + pause < deadline)
    }

    async fn call(&mut self, key: &str, op: Op) -> Result<(Xid, Answer), Error> {
        // Taken before the first await: a caller that drops this future must not reuse the counter.
        let xid = self.xid.clone();
        self.xid.advance();
        let deadline = Instant::now() + self.options.deadline;
        let mut may_have_run = false;
        self.route.begin();
        loop {
            let connection = &self.replicas[self.route.replica()];
            let timeout = self.options.attempt_timeout.min(deadline - Instant::now());
            let failure = match connection.attempt(xid.request(key, op), timeout).await {
                Ok(answer) => return Ok((xid, answer)),
                Err(failure) => failure,
            };
            let replica = connection.address().clone();
            let pause = self.pause_before(deadline, &failure);
            may_have_run |= failure.sent && !failure.is_final();
            match pause {
                Some(pause) => Route::wait(pause).await,
                None if may_have_run => return Err(Error::Unknown { xid, replica, failure }),
                None if failure.is_final() => return Err(Error::Rejected { replica, failure }),
                None => return Err(Error::Unreachable { replica, failure }),
            }
        }
    }
}
