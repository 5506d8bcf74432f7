//! Latency per operation: from its planned time, or else its first attempt, to its first answer.

mod distribution;
mod recorder;
#[cfg(test)]
pub(crate) mod tests;

pub use distribution::{Distribution, Figures};
pub use recorder::Recorder;
use serde::Serialize;

/// The name of the row that sums over kinds or replicas.
pub const ALL: &str = "all";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Inc,
    Get,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Inc, Self::Get];

    pub fn of(op: kafkatable::Op) -> Self {
        if op == kafkatable::Op::Get { Self::Get } else { Self::Inc }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Get { "get" } else { "inc" }
    }
}

/// One operation, with all its attempts.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub kind: Kind,
    /// The one that answered, or else the last that was asked.
    pub replica: u16,
    pub planned_ns: i64,
    pub sent_ns: i64,
    /// When it was answered, or given up.
    pub end_ns: i64,
    pub answered: bool,
    pub failed_attempts: u32,
}

/// A row of `latency.csv`.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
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
    /// Per kind and replica, then per kind, then the total. There is no row without operations.
    pub rows: Vec<Row>,
    pub timeline: Vec<Point>,
    pub seconds: f64,
    /// For incs, gets and both.
    totals: [Distribution; 3],
}

impl Latency {
    /// `None` if there were no such operations.
    pub fn of_kind(&self, kind: Option<Kind>) -> Option<(Figures, &Distribution)> {
        let distribution = &self.totals[kind.map_or(2, |kind| kind as usize)];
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
