//! The latencies of a set of operations, and the figures drawn from them.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::Sample;

/// Longer times, which only a wrong clock gives, count as this: a year.
const TIME_MAX_NS: i64 = 365 * 86_400 * 1_000_000_000;

#[derive(Clone)]
pub struct Distribution {
    pub(super) latency_ns: Histogram<u64>,
    service_ns: Histogram<u64>,
    sum_ns: u128,
    max_ns: u64,
    errors: u64,
    retries: u64,
}

/// `count` includes the `errors`, the operations that were never answered: each stands in the percentiles with the
/// time until it was given up. `ops_per_s` counts only answered ones. Service time starts at the first attempt.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    pub count: u64,
    pub errors: u64,
    pub ops_per_s: f64,
    pub mean_us: f64,
    pub p50_us: f64,
    pub p90_us: f64,
    pub p95_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
    pub max_us: f64,
    pub retries: u64,
    pub service_p50_us: f64,
    pub service_p99_us: f64,
}

impl Figures {
    pub const COLUMNS: [&str; 13] = [
        "count",
        "errors",
        "ops_per_s",
        "mean_us",
        "p50_us",
        "p90_us",
        "p95_us",
        "p99_us",
        "p999_us",
        "max_us",
        "retries",
        "service_p50_us",
        "service_p99_us",
    ];

    pub fn cells(&self) -> impl Iterator<Item = String> + use<> {
        let Self {
            count, errors, ops_per_s, mean_us, p50_us, p90_us, p95_us, p99_us, p999_us, max_us, retries, ..
        } = *self;
        let decimal = |value: f64| format!("{value:.2}");
        [count.to_string(), errors.to_string()]
            .into_iter()
            .chain([ops_per_s, mean_us, p50_us, p90_us, p95_us, p99_us, p999_us, max_us].map(decimal))
            .chain([retries.to_string(), decimal(self.service_p50_us), decimal(self.service_p99_us)])
    }
}

impl Default for Distribution {
    fn default() -> Self {
        let histogram = || Histogram::new(3).expect("three digits are within the limits");
        Self { latency_ns: histogram(), service_ns: histogram(), sum_ns: 0, max_ns: 0, errors: 0, retries: 0 }
    }
}

impl Distribution {
    #[inline]
    pub fn record(&mut self, sample: &Sample) {
        let since = |start_ns| sample.end_ns.saturating_sub(start_ns).clamp(0, TIME_MAX_NS) as u64;
        let latency_ns = since(sample.planned_ns);
        self.latency_ns += latency_ns;
        self.service_ns += since(sample.sent_ns);
        self.sum_ns += u128::from(latency_ns);
        self.max_ns = self.max_ns.max(latency_ns);
        self.errors += u64::from(!sample.answered);
        self.retries += u64::from(sample.failed_attempts);
    }

    pub fn merge(&mut self, other: &Self) {
        self.latency_ns += &other.latency_ns;
        self.service_ns += &other.service_ns;
        self.sum_ns += other.sum_ns;
        self.max_ns = self.max_ns.max(other.max_ns);
        self.errors += other.errors;
        self.retries += other.retries;
    }

    pub fn count(&self) -> u64 {
        self.latency_ns.len()
    }

    pub fn percentile_us(&self, percent: f64) -> f64 {
        self.percentile_of(&self.latency_ns, percent)
    }

    /// The middle of the bucket, which is within 0.05% of every value in it.
    fn percentile_of(&self, histogram: &Histogram<u64>, percent: f64) -> f64 {
        histogram.median_equivalent(histogram.value_at_percentile(percent)).min(self.max_ns) as f64 / 1e3
    }

    pub fn figures(&self, seconds: f64) -> Figures {
        let [p50_us, p90_us, p95_us, p99_us, p999_us] =
            [50.0, 90.0, 95.0, 99.0, 99.9].map(|percent| self.percentile_us(percent));
        let [service_p50_us, service_p99_us] =
            [50.0, 99.0].map(|percent| self.percentile_of(&self.service_ns, percent));
        Figures {
            count: self.count(),
            errors: self.errors,
            ops_per_s: if seconds > 0.0 { (self.count() - self.errors) as f64 / seconds } else { 0.0 },
            mean_us: self.sum_ns as f64 / 1e3 / self.count().max(1) as f64,
            p50_us,
            p90_us,
            p95_us,
            p99_us,
            p999_us,
            max_us: self.max_ns as f64 / 1e3,
            retries: self.retries,
            service_p50_us,
            service_p99_us,
        }
    }
}
