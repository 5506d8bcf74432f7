//! A stream of updates that outlives any one replica. A task per shard follows that shard.

use std::{
    mem::{self, Discriminant},
    sync::Arc,
    time::Duration,
};

use tokio::{
    sync::mpsc,
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use super::{Content, HEARTBEAT, Update, pages::Gatherer};
use crate::{
    Shard,
    client::{self, Code, Connection, Directory, Error, Failover, Failure, Options},
    wire::WatchRequest,
};

/// A replica that sends nothing for this long is left.
const SILENCE_MAX: Duration = HEARTBEAT.saturating_add(Duration::from_secs(3));
/// Between two searches for a replica that both came to nothing.
const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// An update, and the replica that sent it.
type Delivery<V> = Result<(usize, Update<V>), Error>;

/// Follows a table. A shard's first update is whole, and so is the first from each further replica.
pub struct Watch<V = i32> {
    /// Until the first call of [`next`](Self::next).
    unstarted: Option<(Source<V>, Option<Shard>)>,
    /// It holds one update, so a slow reader holds the replicas back, and they merge what it would have missed.
    deliveries: mpsc::Receiver<Delivery<V>>,
    task: JoinSet<()>,
    replica: usize,
}

impl<V: Content> Watch<V> {
    /// Follows one shard alone. Connects on first use. `interval` is rounded up to milliseconds.
    pub fn of_shard(replicas: Vec<Connection>, shard: Shard, key_prefix: &str, interval: Duration) -> Self {
        Self::through(&Directory::new(replicas, Options::default()), Some(shard), key_prefix, interval)
    }

    /// Unread updates use up a connection's flow-control window, so a watch shares no connection with other calls.
    pub(crate) fn through(directory: &Directory, only: Option<Shard>, key_prefix: &str, interval: Duration) -> Self {
        let interval_ms = Some(interval.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX));
        let request = WatchRequest { key_prefix: key_prefix.to_owned(), interval_ms, min_offset: None };
        let (out, deliveries) = mpsc::channel(1);
        let source = Source { directory: directory.separate(), request, out, reported: None };
        Self { unstarted: Some((source, only)), deliveries, task: JoinSet::new(), replica: 0 }
    }

    /// The index of the replica that sent the last update.
    pub fn replica(&self) -> usize {
        self.replica
    }

    /// The next complete update of any shard. A heartbeat, or progress that changed none of the keys, is an empty one.
    /// Nothing is lost if this future is dropped.
    ///
    /// After an error the watch goes on if it is asked again, and it does not repeat the error before the shard's next
    /// update. These are errors:
    ///
    /// - A shard cannot be reached at first. Once it has sent an update, a time with no replica is waited out.
    /// - A replica rejects the watch, or keeps refusing it until the client's deadline: [`Error::WatchRefused`].
    /// - The table was restored or made anew: [`Error::Rewound`]. Only after that do a shard's offsets start over.
    pub async fn next(&mut self) -> Result<Update<V>, Error> {
        if let Some((source, only)) = self.unstarted.take() {
            self.task.spawn(source.follow_all(only));
        }
        let update;
        (self.replica, update) = self.deliveries.recv().await.expect("the task ends only with its watch")?;
        Ok(update)
    }
}

#[derive(Clone)]
struct Source<V> {
    directory: Arc<Directory>,
    /// Its `min_offset` rises with every update, so that the next replica starts no earlier.
    request: WatchRequest,
    out: mpsc::Sender<Delivery<V>>,
    /// The kind of error that was passed on last, unless an update has come since.
    reported: Option<Discriminant<Error>>,
}

impl<V: Content> Source<V> {
    fn deadline(&self) -> Instant {
        Instant::now() + self.directory.options.deadline
    }

    async fn follow_all(mut self, only: Option<Shard>) {
        let shards = loop {
            match client::shape(&self.directory, V::KIND, self.deadline()).await {
                Ok(shape) => break shape.shards,
                Err(error) => self.report(error).await,
            }
        };
        self.reported = None;
        let wanted = only.into_iter().chain(shards.all().filter(|_| only.is_none()));
        JoinSet::from_iter(wanted.map(|shard| self.clone().follow(shard))).join_all().await;
    }

    async fn follow(mut self, shard: Shard) {
        let mut first = 0;
        loop {
            match (self.relay_any(shard, &mut first).await, self.request.min_offset) {
                (Error::Rejected { failure, .. }, Some(offset)) if failure.code == Code::OutOfRange => {
                    self.request.min_offset = None;
                    self.report(Error::Rewound { shard, offset }).await;
                }
                (Error::Unreachable { .. } | Error::ShardDown { .. }, Some(_)) => sleep(RETRY_PAUSE).await,
                (error, _) => self.report(error).await,
            }
        }
    }

    /// Goes from replica to replica, beginning at `first`, until none has sent an update within the deadline.
    async fn relay_any(&mut self, shard: Shard, first: &mut usize) -> Error {
        let directory = Arc::clone(&self.directory);
        let mut failover = Failover::new(&directory, Some(shard), *first, Some(self.deadline()));
        let mut refusal = None;
        let error = loop {
            let replica = match failover.next().await {
                Ok(replica) => replica,
                Err(error) => break error,
            };
            let mut has_delivered = false;
            let Err(failure) = self.relay(replica, shard, &mut has_delivered).await;
            *first = (replica + 1) % directory.replicas.len();
            if has_delivered {
                (failover, refusal) = (Failover::new(&directory, Some(shard), *first, Some(self.deadline())), None);
            } else if failure.sent {
                refusal = Some((Instant::now(), directory.replicas[replica].address().clone(), failure.clone()));
            }
            failover.fail(replica, failure);
        };
        // A replica that refused while it was stopping, and has been gone since, does not keep refusing.
        let refusal = refusal.filter(|(at, ..)| at.elapsed() < directory.options.deadline / 2);
        match (error, refusal) {
            (Error::Unreachable { .. } | Error::ShardDown { .. }, Some((_, replica, failure))) => {
                Error::WatchRefused { shard, replica, failure }
            }
            // This one has refused even to say what it holds.
            (Error::Unreachable { replica, failure } | Error::ShardDown { replica, failure, .. }, None)
                if failure.sent && failure.code != Code::DeadlineExceeded =>
            {
                Error::WatchRefused { shard, replica, failure }
            }
            (error, _) => error,
        }
    }

    async fn report(&mut self, error: Error) {
        let kind = mem::discriminant(&error);
        if self.reported.replace(kind) != Some(kind) {
            _ = self.out.send(Err(error)).await;
        }
        sleep(RETRY_PAUSE).await;
    }

    /// Passes one replica's updates on until it fails.
    async fn relay(
        &mut self,
        replica: usize,
        shard: Shard,
        has_delivered: &mut bool,
    ) -> Result<std::convert::Infallible, Failure> {
        let connection = &self.directory.replicas[replica];
        let mut messages = connection.stream("/kafkaTable.KafkaTableLive/watch", &self.request, SILENCE_MAX).await?;
        let mut gatherer = Gatherer::new(shard);
        loop {
            let message = timeout(SILENCE_MAX, messages.next()).await.map_err(|_| Failure::late(SILENCE_MAX))??;
            if let Some(update) = gatherer.push(message)? {
                self.request.min_offset = self.request.min_offset.max(Some(update.offset));
                (*has_delivered, self.reported) = (true, None);
                _ = self.out.send(Ok((replica, update))).await;
            }
        }
    }
}
