//! How a task reaches the world, and waits for it.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use kafkatable_machine::Input;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use super::{ProcessId, World};
use crate::FaultKind;

pub async fn sleep_ms(ms: u64) {
    tokio::time::sleep(Duration::from_millis(ms)).await;
}

/// All tasks run on one thread. The lock is there only because the client's transport has to be `Send`.
#[derive(Clone)]
pub struct Sim {
    world: Arc<Mutex<World>>,
    changed: Arc<Notify>,
}

impl Sim {
    pub fn new(world: World) -> Self {
        Self { changed: Arc::clone(&world.changed), world: Arc::new(Mutex::new(world)) }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.try_lock().expect("no task holds the world while it waits")
    }

    pub fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        act(&mut self.world())
    }

    /// Waits until `look` finds something. It looks again whenever [`World::changed`] is rung.
    pub async fn until_some<T>(&self, mut look: impl FnMut(&mut World) -> Option<T>) -> T {
        loop {
            if let Some(found) = self.with(&mut look) {
                return found;
            }
            self.changed.notified().await;
        }
    }

    pub async fn until(&self, is_met: impl Fn(&World) -> bool) {
        self.until_some(|world| is_met(world).then_some(())).await;
    }

    /// Returns whether the condition was met within `limit_ms`.
    pub async fn within(&self, limit_ms: u64, is_met: impl Fn(&World) -> bool) -> bool {
        tokio::time::timeout(Duration::from_millis(limit_ms), self.until(is_met)).await.is_ok()
    }

    /// Waits for as long as a message takes when nothing is wrong.
    pub async fn travel(&self) {
        sleep_ms(self.with(World::latency_ms)).await;
    }

    pub async fn delay(&self, range_ms: RangeInclusive<u64>) {
        sleep_ms(self.with(|world| world.draw_ms(range_ms))).await;
    }

    /// Waits while the process is paused.
    pub async fn unpaused(&self, id: ProcessId) {
        self.until(|world| !world.is_active(world.processes[id.0].replica, FaultKind::Pause)).await;
    }

    pub async fn step(&self, id: ProcessId, input: Input<'_>) {
        self.unpaused(id).await;
        self.world().step(id, input);
    }
}
