//! When live readers get a view of the table, and how many of them there may be.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use kafkatable_kafka::Cluster;
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
    time::{Instant, sleep_until},
};

use super::{View, cache::PageCache, retention::NewViews};
use crate::shared::{Core, Shared};

const WATCHERS_MAX: usize = 1024;
const SCANS_MAX: usize = 64;
const KAFKA_LIMIT: Duration = Duration::from_secs(1);

pub struct Feed {
    pub watchers: Places,
    pub scans: Places,
    pub pages: PageCache,
    pub new_views: NewViews,
    progress: watch::Sender<()>,
    /// Ticks count from here, so that watchers with one interval wake together and share their views.
    epoch: Instant,
    /// The newest view and when it was taken. Weak, so that the follower copies no page once the watchers have left.
    newest: Mutex<(Weak<View>, Instant)>,
    operations: OnceLock<(Arc<Cluster>, String)>,
}

impl Default for Feed {
    fn default() -> Self {
        let epoch = Instant::now();
        Self {
            watchers: Places::new(WATCHERS_MAX),
            scans: Places::new(SCANS_MAX),
            pages: PageCache::default(),
            new_views: NewViews::default(),
            progress: watch::Sender::new(()),
            epoch,
            newest: Mutex::new((Weak::new(), epoch)),
            operations: OnceLock::new(),
        }
    }
}

impl Feed {
    pub fn attach(&self, cluster: Arc<Cluster>, operations_topic: String) {
        _ = self.operations.set((cluster, operations_topic));
    }

    /// Tells readers that the offset may have moved. With none waiting, this is one atomic load.
    pub fn ring(&self) {
        _ = self.progress.send(());
    }

    /// Asks Kafka where the log ends now. `None` unless the brokers confirm it.
    pub async fn log_end(&self) -> Option<i64> {
        let (cluster, topic) = self.operations.get()?.clone();
        let span = tokio::task::spawn_blocking(move || cluster.span_within(&topic, KAFKA_LIMIT)).await;
        Some(span.ok()?.ok()?.end)
    }

    /// Waits for the next multiple of `interval`, and returns it. An interval of 0 sets no timer.
    pub async fn await_tick(&self, interval: Duration) -> Instant {
        let now = Instant::now();
        let Some(past_ns) = (now - self.epoch).as_nanos().checked_rem(interval.as_nanos()) else { return now };
        let tick = now + (interval - Duration::from_nanos(past_ns as u64));
        sleep_until(tick).await;
        tick
    }
}

impl Shared {
    pub fn view(&self) -> View {
        View::of(&self.core.lock().table)
    }

    /// A view that was taken after `moment`, by this caller or another.
    pub fn view_since(&self, moment: Instant) -> Arc<View> {
        let mut newest = self.feed.newest.lock();
        newest.0.upgrade().filter(|_| newest.1 > moment).unwrap_or_else(|| {
            let (taken, view) = (Instant::now(), self.expiring_view());
            *newest = (Arc::downgrade(&view), taken);
            view
        })
    }

    /// Waits until `offset` has been applied.
    pub async fn await_offset(&self, offset: i64) {
        self.await_progress(|core| core.table.offset() >= offset).await;
    }

    /// Waits until every write that any replica has acknowledged by now has been applied.
    pub async fn await_barrier(&self) {
        let barrier = self.ask_for_barrier();
        self.await_progress(|core| core.barriers.has_returned(barrier)).await;
    }

    async fn await_progress(&self, is_enough: impl Fn(&Core) -> bool) {
        // Subscribed before the first look, so that no ring can fall between the two.
        let mut progress = self.feed.progress.subscribe();
        while !is_enough(&self.core.lock()) {
            _ = progress.changed().await;
        }
    }
}

/// A limit on calls of one kind.
pub struct Places {
    free: Semaphore,
    count: usize,
}

impl Places {
    fn new(count: usize) -> Self {
        Self { free: Semaphore::new(count), count }
    }

    pub fn take(&self) -> Option<SemaphorePermit<'_>> {
        self.free.try_acquire().ok()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn taken(&self) -> usize {
        self.count - self.free.available_permits()
    }
}
