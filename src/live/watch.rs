//! A stream of updates that outlives any one replica.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::{HEARTBEAT, Update, pages::Gatherer};
use crate::{
    client::{Connection, Error, Failure, Messages, Options, Route},
    wire::WatchRequest,
};

/// A replica that sends nothing for this long is left.
const SILENCE_MAX: Duration = HEARTBEAT.saturating_add(Duration::from_secs(3));

/// Follows a table. The first update is whole, and so is the first from each further replica.
///
/// All progress is kept here and not in the future of [`next`](Self::next), so that it may lose a `select!`.
pub struct Watch {
    replicas: Vec<Connection>,
    route: Route,
    /// Its `min_offset` rises with every update, so that the next replica starts no earlier.
    request: WatchRequest,
    stream: Option<(Messages, Gatherer)>,
    /// When the current replica is given up, unless it sends a page.
    silent_at: Option<Instant>,
    retry_at: Instant,
    reach_limit: Duration,
    first_asked: Option<Instant>,
    has_reached: bool,
}

impl Watch {
    /// Connects on first use. `interval` is rounded up to milliseconds.
    pub fn new(replicas: Vec<Connection>, key_prefix: &str, interval: Duration) -> Self {
        let interval_ms = Some(interval.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u32::MAX));
        Self {
            route: Route::new(0, replicas.len().max(1)),
            replicas,
            request: WatchRequest { key_prefix: key_prefix.to_owned(), interval_ms, min_offset: None },
            stream: None,
            silent_at: None,
            retry_at: Instant::now(),
            reach_limit: Options::default().deadline,
            first_asked: None,
            has_reached: false,
        }
    }

    pub(crate) fn reach_within(self, reach_limit: Duration) -> Self {
        Self { reach_limit, ..self }
    }

    /// The index of the replica that sent the last update, or that is being tried.
    pub fn replica(&self) -> usize {
        self.route.replica()
    }

    /// The next complete update. A heartbeat, or progress that changed none of the keys, is an empty one.
    ///
    /// Once any replica has been reached it waits out every outage, and fails only if a retry cannot help. Offsets are
    /// passed on as they came: it is the [`Mirror`](super::Mirror) that refuses one that falls.
    pub async fn next(&mut self) -> Result<Update, Error> {
        if self.replicas.is_empty() {
            return Err(Error::NoReplicas);
        }
        let reach_by = *self.first_asked.get_or_insert_with(Instant::now) + self.reach_limit;
        loop {
            Route::wait(self.retry_at - Instant::now()).await;
            let failure = match self.receive().await {
                Ok(update) => {
                    self.request.min_offset = self.request.min_offset.max(Some(update.offset));
                    self.has_reached = true;
                    self.route.begin();
                    return Ok(update);
                }
                Err(failure) => failure,
            };
            (self.stream, self.silent_at) = (None, None);
            self.has_reached |= failure.sent;
            let replica = self.replicas[self.route.replica()].address().clone();
            let Some(pause) = self.route.failed(&failure) else { return Err(Error::Rejected { replica, failure }) };
            self.retry_at = Instant::now() + pause;
            // A pause marks the end of a round, so every replica has had its try.
            if !self.has_reached && !pause.is_zero() && self.retry_at >= reach_by {
                return Err(Error::Unreachable { replica, failure });
            }
        }
    }

    async fn receive(&mut self) -> Result<Update, Failure> {
        let silent_at = self.silent_at.get_or_insert_with(|| Instant::now() + SILENCE_MAX);
        let (messages, gatherer) = match &mut self.stream {
            Some(stream) => stream,
            none => {
                let connection = &self.replicas[self.route.replica()];
                let opened = connection.stream("KafkaTableLive/watch", &self.request, *silent_at - Instant::now());
                none.insert((opened.await?, Gatherer::default()))
            }
        };
        loop {
            let message = timeout_at(*silent_at, messages.next()).await.map_err(|_| Failure::late(SILENCE_MAX))??;
            *silent_at = Instant::now() + SILENCE_MAX;
            if let Some(update) = gatherer.push(message)? {
                return Ok(update);
            }
        }
    }
}
