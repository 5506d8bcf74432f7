//! Two builds' runs side by side, as a report or as a gate.

mod change;
mod outline;
mod recorded;

use std::{collections::BTreeSet, path::PathBuf};

use change::{Change, Gate, Worse};
use kafkatable_runfolder::{
    Error,
    latency::{Figures, micros},
};
use recorded::Recorded;
use serde_json::json;

use crate::{exit::Exit, files::FORMAT, words};

struct Metric {
    name: &'static str,
    /// Its name in `summary.json`.
    field: &'static str,
    of: fn(&Figures) -> f64,
    show: fn(f64) -> String,
    worse: Worse,
    is_gated: bool,
}

/// The tail is shown but not gated: on a shared machine it moves by more than any useful limit.
static METRICS: [Metric; 3] = [
    Metric {
        name: "throughput",
        field: "ops_per_s",
        of: |figures| figures.ops_per_s,
        show: |per_s| format!("{} ops/s", words::rate(per_s)),
        worse: Worse::Lower,
        is_gated: true,
    },
    Metric { name: "p50", field: "p50_us", of: |all| all.p50_us, show: micros, worse: Worse::Higher, is_gated: true },
    Metric { name: "p99", field: "p99_us", of: |all| all.p99_us, show: micros, worse: Worse::Higher, is_gated: false },
];

pub struct Comparison {
    base: Vec<Recorded>,
    new: Vec<Recorded>,
    max_regression: Option<f64>,
    changes: Vec<(&'static Metric, Change)>,
}

/// A setting that is not the same in all runs, with the values that it has on each side.
#[derive(serde::Serialize)]
struct Difference<'a> {
    setting: &'a str,
    base: BTreeSet<&'a str>,
    new: BTreeSet<&'a str>,
}

impl Comparison {
    /// Each path is a run's folder, or a series'. A `max_regression` of 0.1 is 10%.
    pub fn new(base: &[PathBuf], new: &[PathBuf], max_regression: Option<f64>) -> Result<Self, Error> {
        let (base, new) = (Recorded::read_all(base)?, Recorded::read_all(new)?);
        let changes = METRICS.iter().filter_map(|metric| {
            let values = |runs: &[Recorded]| {
                runs.iter().filter_map(|run| run.figures.as_ref()).map(metric.of).collect::<Vec<_>>()
            };
            Some((metric, Change::between(&values(&base), &values(&new), metric.worse)?))
        });
        Ok(Self { changes: changes.collect(), base, new, max_regression })
    }

    /// 1 if a run failed its check; else 3 if the runs cannot be compared; else 4 for a regression beyond the limit;
    /// else 3 if noise could hide one; else 0.
    pub fn exit_code(&self) -> u8 {
        self.exit().code()
    }

    pub fn text(&self) -> String {
        self.document().text()
    }

    pub fn json(&self) -> String {
        let figure = |(metric, change): &(&Metric, Change)| {
            let figure = json!({
                "base": change.base,
                "new": change.new,
                "change": change.share(),
                "noise": change.noise(),
                "interval": change.interval(),
                "significant": change.is_worse().is_some(),
                "gated": metric.is_gated,
                "regressed": self.gate(metric, change) == Some(Gate::Regressed),
            });
            (metric.field.to_owned(), figure)
        };
        let folders = |runs: &[Recorded]| runs.iter().map(|run| run.folder.display().to_string()).collect::<Vec<_>>();
        crate::escape::json(&json!({
            "format": FORMAT,
            "verdict": self.verdict().to_lowercase(),
            "exit_code": self.exit_code(),
            "max_regression": self.max_regression,
            "base": folders(&self.base),
            "new": folders(&self.new),
            "figures": self.changes.iter().map(figure).collect::<serde_json::Map<_, _>>(),
            "differing_settings": self.differences(),
            "problems": self.problems(),
            "notes": self.notes(),
        }))
    }

    pub fn markdown(&self) -> String {
        self.document().markdown()
    }

    fn exit(&self) -> Exit {
        let any = |gate| !self.names_at(gate).is_empty();
        Exit::worst([
            (self.runs().any(|run| run.has_failed), Exit::Violation),
            (!self.is_comparable(), Exit::Inconclusive),
            (any(Gate::Regressed), Exit::Missed),
            (any(Gate::TooNoisy) && !any(Gate::Regressed), Exit::Inconclusive),
        ])
    }

    fn runs(&self) -> impl Iterator<Item = &Recorded> {
        self.base.iter().chain(&self.new)
    }

    fn is_comparable(&self) -> bool {
        !self.changes.is_empty() && self.differences().is_empty() && self.runs().all(|run| run.flaw.is_none())
    }

    fn gate(&self, metric: &Metric, change: &Change) -> Option<Gate> {
        self.max_regression.filter(|_| metric.is_gated).map(|limit| change.gate(limit))
    }

    fn names_at(&self, gate: Gate) -> Vec<&'static str> {
        let there = self.changes.iter().filter(|(metric, change)| self.gate(metric, change) == Some(gate));
        there.map(|(metric, _)| metric.name).collect()
    }

    fn differences(&self) -> Vec<Difference<'_>> {
        let settings: BTreeSet<_> = self.runs().flat_map(|run| run.settings.keys()).collect();
        let all = settings.into_iter().map(|setting| {
            let [base, new] = [&self.base, &self.new].map(|runs| {
                runs.iter().map(|run| run.settings.get(setting).map_or("not set", String::as_str)).collect()
            });
            Difference { setting, base, new }
        });
        all.filter(|values| values.base.union(&values.new).count() > 1).collect()
    }
}
