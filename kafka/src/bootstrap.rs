//! The brokers from which a new librdkafka handle learns the cluster.
//!
//! A handle believes whichever broker it is connected to. It stays with a leader that has been cut off from its
//! cluster, and it forgets every broker that one answer left out. A new handle that starts from the working brokers
//! has neither problem. So whenever the set of working brokers changes, every handle is replaced at its next use.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Bootstrap {
    /// As `bootstrap.servers` takes them. `None` until a broker has answered.
    working: Mutex<Option<String>>,
    generation: AtomicU64,
}

/// Handles that were made in an earlier generation are out of date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Generation(u64);

impl Bootstrap {
    pub fn working(&self) -> Option<String> {
        self.working.lock().clone()
    }

    pub fn set_working(&self, addresses: String) {
        let mut working = self.working.lock();
        if working.as_ref().is_some_and(|before| *before != addresses) {
            tracing::info!("Kafka's working brokers are now {addresses}");
            self.outdate_handles();
        }
        *working = Some(addresses);
    }

    #[inline]
    pub fn generation(&self) -> Generation {
        Generation(self.generation.load(Ordering::Relaxed))
    }

    pub fn outdate_handles(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }
}
