//! The outcome of one run or one check.

mod cases;
mod edge_cases;
mod figures;
mod findings;
mod outline;
mod plots;
mod sheets;
mod summary;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use kafkatable_checker::{Report, Verdict};
use kafkatable_protocol::text::{counted, grouped};
use kafkatable_runfolder::{
    Cluster, Error, Generator, Judged, LeftOut, Run, RunFolder, Threshold, faults::Fault, latency::Figures,
};

use crate::{
    exit::Exit,
    files::{self, Files},
};

pub struct Results {
    report: Report,
    runs: Vec<Run>,
    faults: Vec<Fault>,
    /// Of all runs together.
    generator: Option<Generator>,
    thresholds: Vec<Judged>,
    folder: PathBuf,
}

impl Results {
    pub fn new(report: Report, runs: Vec<Run>, faults: Vec<Fault>, thresholds: &[Threshold], folder: &Path) -> Self {
        let generator = runs.iter().filter_map(|run| run.generator.clone()).reduce(together);
        let unsent = generator.as_ref().map_or(0, |generator| generator.unsent);
        let judged = thresholds.iter().map(|threshold| threshold.judge(report.latency.as_ref(), unsent));
        let may_fail = !faults.is_empty() || thresholds.iter().any(Threshold::limits_errors);
        let thresholds = judged.chain(no_errors(&report).filter(|_| !runs.is_empty() && !may_fail)).collect();
        Self { report, runs, faults, generator, thresholds, folder: folder.to_owned() }
    }

    /// 1 for a violation, else 2 for damage, else 3 if it is inconclusive, else 4 for a missed threshold, else 0.
    pub fn exit_code(&self) -> u8 {
        self.exit().code()
    }

    /// Removes an earlier check's reports, so that they are not taken for the result of one that breaks off.
    pub fn clear(folder: &Path) -> Result<(), Error> {
        files::remove(&RunFolder::at(folder).summary())?;
        files::TEXTS.into_iter().chain(files::SHEETS).try_for_each(|name| files::remove(&folder.join(name)))
    }

    /// Writes every report into the folder, `summary.json` last.
    pub fn write(&self) -> Result<(), Error> {
        let junit = vec![self.suite("kafkatable")];
        let files = Files { junit, markdown: self.markdown(), page: self.page(), json: self.json() };
        files.write(&self.folder, || self.write_violations().and_then(|()| self.write_unanswered()))
    }

    pub fn text(&self) -> String {
        self.brief().text()
    }

    /// The same as `summary.json`.
    pub fn json(&self) -> String {
        crate::escape::json(&self.summary())
    }

    pub fn markdown(&self) -> String {
        self.brief().markdown()
    }

    pub(crate) fn exit(&self) -> Exit {
        Exit::worst([
            (self.verdict() == Verdict::Fail, Exit::Violation),
            (self.report.damage.is_some(), Exit::Damage),
            (self.lacks_evidence(), Exit::Inconclusive),
            (self.missed().next().is_some(), Exit::Missed),
        ])
    }

    pub fn verdict(&self) -> Verdict {
        self.report.verdict
    }

    /// Of all operations. `None` if there were none.
    pub(crate) fn figures(&self) -> Option<Figures> {
        Some(self.report.latency.as_ref()?.of_method(None)?.0)
    }

    pub(crate) fn generator(&self) -> Option<&Generator> {
        self.generator.as_ref()
    }

    fn lacks_evidence(&self) -> bool {
        self.verdict() == Verdict::Inconclusive || !self.report.missing.is_empty()
    }

    fn missed(&self) -> impl Iterator<Item = &Judged> {
        self.thresholds.iter().filter(|judged| !judged.met)
    }

    fn left_out(&self) -> impl Iterator<Item = &LeftOut> {
        let (all, mut named) = (self.clusters().flat_map(|cluster| &cluster.faults_left_out), BTreeSet::new());
        all.filter(move |left_out| named.insert((&left_out.fault, &left_out.reason)))
    }

    fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.runs.iter().flat_map(|run| &run.shards).filter_map(|shard| shard.cluster.as_ref())
    }

    fn fault_counts(&self) -> BTreeMap<&str, u64> {
        count(self.faults.iter().map(|fault| fault.fault.as_str()))
    }

    fn fate_counts(&self) -> BTreeMap<&str, u64> {
        count(self.report.unanswered.iter().map(|operation| operation.fate.name()))
    }
}

/// The threshold that a load without faults has unless its user sets another on errors. It shows only when missed.
fn no_errors(report: &Report) -> Option<Judged> {
    let (figures, _) = report.latency.as_ref()?.of_method(None)?;
    let observed = format!("{} of {} got no answer", grouped(figures.errors), counted(figures.count, "operation"));
    (figures.errors > 0).then(|| Judged { threshold: "errors<1".to_owned(), observed, met: false })
}

fn count<'a>(names: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, u64> {
    let mut counts = BTreeMap::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts
}

/// Two generators that drove one table. Where figures do not add up, the worse one stands, since either spoils a run.
fn together(a: Generator, b: Generator) -> Generator {
    let attempts = a.attempts.saturating_add(b.attempts);
    let mean = |of_a: f64, of_b: f64| (of_a * a.attempts as f64 + of_b * b.attempts as f64) / attempts.max(1) as f64;
    let worse = |of_a: Option<f64>, of_b| of_a.into_iter().chain(of_b).reduce(f64::max);
    Generator {
        attempts,
        cpu_us_per_attempt: mean(a.cpu_us_per_attempt, b.cpu_us_per_attempt),
        busiest_thread_share: a.busiest_thread_share.max(b.busiest_thread_share),
        target_ops_per_s: a.target_ops_per_s.into_iter().chain(b.target_ops_per_s).reduce(|a, b| a + b),
        lateness_p50_us: worse(a.lateness_p50_us, b.lateness_p50_us),
        lateness_p99_us: worse(a.lateness_p99_us, b.lateness_p99_us),
        queued_share: mean(a.queued_share, b.queued_share),
        unsent: a.unsent.saturating_add(b.unsent),
        interrupted: a.interrupted || b.interrupted,
    }
}
