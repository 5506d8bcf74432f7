//! What the replica counts outside its machine.

use kafkatable::Method;
use prometheus_client::metrics::{
    counter::Counter,
    histogram::{Histogram, exponential_buckets},
};

use crate::limits::LimitHits;

#[derive(Default)]
pub struct Metrics {
    /// By [`Method`].
    pub latencies: [Latency; Method::ALL.len()],
    pub failed_calls: Counter,
    pub watch_updates: Counter,
    pub scans_finished: Counter,
    pub live_bytes: Counter,
    pub live_refused: Counter,
    pub statsd_datagrams: Counter,
    pub statsd_errors: Counter,
    pub limit_hits: LimitHits,
}

pub struct Latency(pub Histogram);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new(exponential_buckets(0.0001, 2.0, 17)))
    }
}
