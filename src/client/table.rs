//! The calls that a program makes on a table.

use std::{io::Write, ops::ControlFlow, sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Attempt, Connection, Directory, Error, Failure, Options, Recorder, Route, Unanswered, discovery, send::send,
    sequence::Sequence,
};
use crate::{
    Answer, Description, Kind, Op, Outcome, Request, Shape, Shards, Value, Xid,
    live::{self, Content, Update, Watch},
    wire::ScanRequest,
};

type Hook = Arc<dyn Fn(&Attempt<'_>) + Send + Sync>;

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

/// One logical client, with one request outstanding. Concurrent callers each take a [`fork`](Self::fork).
///
/// It takes any list of a table's replicas, learns from them which shard each holds, and sends every key to its own.
pub struct Client {
    directory: Arc<Directory>,
    /// By shard, the replica to ask first: the one that answered last, unless it has failed since.
    preferred: Vec<usize>,
    xids: Sequence,
    hook: Option<Hook>,
}

impl Client {
    /// A client with a fresh id. It connects on first use.
    pub fn new(replicas: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Self::with_options(replicas, Options::default())
    }

    pub fn with_options(replicas: impl IntoIterator<Item: AsRef<str>>, options: Options) -> Result<Self, Error> {
        let connect = |address: &str| address.parse().map(|address| Connection::new(address, options.tls.clone()));
        let replicas = replicas.into_iter().map(|address| connect(address.as_ref())).collect::<Result<_, _>>()?;
        Self::over(replicas, options)
    }

    /// A client on connections that the caller has made, so `options.tls` is not used.
    pub fn over(replicas: Vec<Connection>, options: Options) -> Result<Self, Error> {
        if replicas.is_empty() {
            return Err(Error::NoReplicas);
        }
        let directory = Directory::new(replicas, options);
        Ok(Self { directory, preferred: Vec::new(), xids: Sequence::fresh(), hook: None })
    }

    /// Another client, with a fresh id, on the same connections and with the same hook.
    pub fn fork(&self) -> Self {
        let (directory, preferred) = (Arc::clone(&self.directory), self.preferred.clone());
        Self { directory, preferred, xids: Sequence::fresh(), hook: self.hook.clone() }
    }

    /// Has `hook` called at the end of every attempt at a request, in place of any earlier hook. Scans and watches have
    /// no xid, and are not reported.
    ///
    /// It runs on the task of the request, so it should be quick.
    pub fn on_attempt(&mut self, hook: impl Fn(&Attempt<'_>) + Send + Sync + 'static) {
        self.hook = Some(Arc::new(hook));
    }

    /// Makes `recorder` the [hook](Self::on_attempt), so that it writes a history of this client and its later forks.
    pub fn record_to(&mut self, recorder: &Recorder<impl Write + Send + 'static>) {
        let recorder = recorder.clone();
        self.on_attempt(move |attempt| recorder.record(attempt));
    }

    /// What the table holds, and in how many shards.
    pub async fn shape(&self) -> Result<Shape, Error> {
        discovery::shape(&self.directory, None, self.deadline()).await
    }

    /// Asks all replicas at once what they hold, and waits up to `limit` for each. The results are in their order.
    ///
    /// It fails with [`Error::Mixed`] if they are of different tables.
    pub async fn describe_replicas(&self, limit: Duration) -> Result<Vec<Result<Arc<Description>, Failure>>, Error> {
        discovery::describe_all(&self.directory, limit).await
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
        self.call_as(xid, key, op.borrowed()).await.map_err(|error| match error {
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
        match discovery::shape(&self.directory, Some(Kind::Counters), self.deadline()).await?.shards {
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

    /// Sends a request under the xid that it carries, with the same failover and retries as every other request.
    ///
    /// This is for a program that keeps many logical clients itself, as the load generator does. It then has a client's
    /// duties for those xids, and finds [`Outcome::Stale`] in the answer. `on_attempt` is called after the client's own
    /// [hook](Self::on_attempt), and gives the request up by returning `Break`.
    pub fn send<'a>(
        &'a self,
        request: Request<'a>,
        route: Route,
        mut on_attempt: impl FnMut(&Attempt<'_>) -> ControlFlow<()>,
    ) -> impl Future<Output = Result<Answer, Error>> {
        send(&self.directory, request, route, move |attempt| {
            self.hook.iter().for_each(|hook| hook(attempt));
            on_attempt(attempt)
        })
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.directory.options.deadline
    }

    async fn call(&mut self, key: &str, op: Op<&str>) -> Result<Answer, Error> {
        // Taken before the first await: a caller that drops this future must not reuse the counter.
        let xid = self.xids.take();
        self.call_as(&xid, key, op).await
    }

    async fn call_as(&mut self, xid: &Xid, key: &str, op: Op<&str>) -> Result<Answer, Error> {
        let (directory, deadline) = (&*self.directory, self.deadline());
        let shard = discovery::shape(directory, Some(op.method().kind()), deadline).await?.shards.of_key(key);
        self.preferred.resize(shard.shards().count(), 0);
        let preferred = &mut self.preferred[shard.index()];
        let route = Route { shard, first: *preferred, deadline: Some(deadline), ..Route::default() };
        let on_attempt = |attempt: &Attempt<'_>| {
            self.hook.iter().for_each(|hook| hook(attempt));
            // After a failure the time may be up, and then it is for the next request to try another replica.
            *preferred = attempt.replica + usize::from(attempt.result.is_err());
            ControlFlow::Continue(())
        };
        match send(directory, xid.request(key, op), route, on_attempt).await? {
            answer if answer.outcome == Outcome::Stale => Err(Error::Stale { xid: xid.clone() }),
            answer => Ok(answer),
        }
    }
}
