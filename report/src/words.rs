//! Figures, verdicts and commands as people read them.

use std::path::Path;

use kafkatable_checker::Verdict;
use kafkatable_protocol::text::grouped;
use kafkatable_runfolder::{
    Judged,
    latency::{Figures, micros},
};

pub const HOW_TO_CHECK: &str =
    "the answers were not checked against a log; add --kafka ADDR --prefix P, or run kafkatable checker with them";

pub const BOTTLENECK: &str = "The generator was the bottleneck, so the table may be faster than these figures show.";
pub const INTERRUPTED: &str = "The run was interrupted; the figures cover only what ran.";

pub const FIGURE_COLUMNS: [&str; 8] = ["count", "errors", "ops/s", "p50", "p90", "p99", "p99.9", "max"];

pub fn figure_cells(figures: &Figures) -> impl Iterator<Item = String> + use<> {
    let times = [figures.p50_us, figures.p90_us, figures.p99_us, figures.p999_us, figures.max_us];
    [grouped(figures.count), grouped(figures.errors), rate(figures.ops_per_s)].into_iter().chain(times.map(micros))
}

pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "PASS",
        Verdict::Fail => "FAIL",
        Verdict::Inconclusive => "INCONCLUSIVE",
        Verdict::Unchecked => "NOT CHECKED",
    }
}

pub fn rate(per_s: f64) -> String {
    if per_s < 99.95 && per_s.fract() != 0.0 { format!("{per_s:.1}") } else { grouped(per_s.round() as u64) }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

pub fn seconds(ns: i64) -> f64 {
    ns as f64 / 1e9
}

pub fn judged(judged: &Judged) -> String {
    format!("{} {} ({})", judged.threshold, if judged.met { "met" } else { "MISSED" }, judged.observed)
}

pub fn location(folder: &Path) -> String {
    format!("Results are in {}", folder.display())
}

/// Such as "3 kill, 1 pause".
pub fn tally<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>) -> String {
    counts.into_iter().map(|(name, count)| format!("{} {name}", grouped(count))).collect::<Vec<_>>().join(", ")
}
