//! When live readers get a view of the table, and how many of them there may be.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use kafkatable_machine::Machine;
use parking_lot::Mutex;
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::{HeldView, cache::PageCache};
use crate::driver::Driver;

const WATCHERS_MAX: usize = 1024;
const SCANS_MAX: usize = 64;

pub struct Feed {
    pub watchers: Places,
    pub scans: Places,
    pub pages: PageCache,
    /// The views that were handed out and not yet taken, oldest first.
    new_views: Mutex<Vec<Weak<HeldView>>>,
    /// Ticks count from here, so that watchers with one interval wake together and share their views.
    epoch: Instant,
    /// The newest view and when it was taken. Weak, so that the follower copies no page once the watchers have left.
    newest: Mutex<(Weak<HeldView>, Instant)>,
}

impl Default for Feed {
    fn default() -> Self {
        let epoch = Instant::now();
        Self {
            watchers: Places::new(WATCHERS_MAX),
            scans: Places::new(SCANS_MAX),
            pages: PageCache::default(),
            new_views: Mutex::default(),
            epoch,
            newest: Mutex::new((Weak::new(), epoch)),
        }
    }
}

impl Feed {
    /// Waits for the next multiple of `interval`, and returns it. An interval of 0 sets no timer.
    pub async fn await_tick(&self, interval: Duration) -> Instant {
        let now = Instant::now();
        let Some(past_ns) = (now - self.epoch).as_nanos().checked_rem(interval.as_nanos()) else { return now };
        let tick = now + (interval - Duration::from_nanos(past_ns as u64));
        sleep_until(tick).await;
        tick
    }

    /// A view of the present, for a reader that lets go of it when it expires.
    pub fn view(&self, driver: &Driver) -> Arc<HeldView> {
        let view = HeldView::new(driver.inspect(Machine::view));
        self.new_views.lock().push(Arc::downgrade(&view));
        view
    }

    /// A view that was taken after `moment`, by this caller or another.
    pub fn view_since(&self, moment: Instant, driver: &Driver) -> Arc<HeldView> {
        let mut newest = self.newest.lock();
        newest.0.upgrade().filter(|_| newest.1 > moment).unwrap_or_else(|| {
            let (taken, view) = (Instant::now(), self.view(driver));
            *newest = (Arc::downgrade(&view), taken);
            view
        })
    }

    /// The views that were handed out since the last call, oldest first.
    pub fn take_new_views(&self) -> Vec<Weak<HeldView>> {
        std::mem::take(&mut self.new_views.lock())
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
