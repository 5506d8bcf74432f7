//! Latency per operation: from its planned time, or else its first attempt, to its first answer.

mod distribution;
mod recorder;
mod sample;
#[cfg(test)]
pub(crate) mod tests;

pub use distribution::{Distribution, Figures};
use kafkatable_protocol::Method;
pub use recorder::Recorder;
pub use sample::Sample;
use serde::Serialize;

/// The name of the row that sums over methods or replicas.
pub const ALL: &str = "all";

/// A distribution for each [`Method`], and last the one for all.
type Totals = [Distribution; Method::ALL.len() + 1];

/// A row of `latency.csv`.
#[derive(Clone, Debug, Serialize)]
pub struct LatencyRow {
    pub op: &'static str,
    pub replica: String,
    pub figures: Figures,
}

/// One interval of the timeline, over all operations.
#[derive(Clone, Copy, Debug, Default)]
pub struct Point {
    pub second: i64,
    pub ops_per_s: f64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub max_us: f64,
}

pub struct Latency {
    /// Per method and replica, then per method, then the total. There is no row without operations.
    pub rows: Vec<LatencyRow>,
    pub timeline: Vec<Point>,
    pub seconds: f64,
    totals: Totals,
}

impl Latency {
    /// `None` if there were no such operations.
    pub fn of_method(&self, method: Option<Method>) -> Option<(Figures, &Distribution)> {
        let distribution = &self.totals[method.map_or(Method::ALL.len(), |method| method as usize)];
        (distribution.count() > 0).then(|| (distribution.figures(self.seconds), distribution))
    }
}

/// A time for people, to three digits.
pub fn micros(us: f64) -> String {
    let (value, unit) = match us {
        ..999.5 => (us, "µs"),
        ..999_500.0 => (us / 1e3, "ms"),
        _ => (us / 1e6, "s"),
    };
    let decimals = usize::from(value < 9.995) + usize::from(value < 99.95);
    format!("{value:.decimals$} {unit}")
}
