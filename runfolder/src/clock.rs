use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

/// The one monotonic clock of a run. All its files count nanoseconds from the origin.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: Instant,
    origin_unix_ns: i64,
}

impl Clock {
    pub fn start() -> Self {
        let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { origin: Instant::now(), origin_unix_ns: since_epoch.as_nanos() as i64 }
    }

    pub fn now_ns(&self) -> i64 {
        self.origin.elapsed().as_nanos() as i64
    }

    /// A reading of the system's monotonic clock, as this clock counts.
    pub fn ns_at(&self, instant: Instant) -> i64 {
        (instant - self.origin).as_nanos() as i64
    }

    /// How long it is until a time, which may have passed.
    pub fn until(&self, time_ns: i64) -> Duration {
        Duration::from_nanos((time_ns - self.now_ns()).max(0) as u64)
    }

    pub fn origin_unix_ns(&self) -> i64 {
        self.origin_unix_ns
    }
}
