//! The one path from evidence to reports, for a run that has just ended and for an audit alike.

use std::path::{Path, PathBuf};

use kafkatable::text::Printable;
use kafkatable_checker::{Evidence, Options, Policy, Report, Rule, check};
use kafkatable_log::{FolderLog, Log};
use kafkatable_report::Results;
use kafkatable_runfolder::{Run, RunFolder};

use crate::{args::CheckArgs, progress::Line, system::say};

/// Checks a run folder just as `checker` would.
pub fn folder(folder: &RunFolder) -> anyhow::Result<Results> {
    let mut evidence = Evidence::default();
    evidence.add_folder(folder)?;
    self::evidence(&CheckArgs::default(), evidence, &mut FolderLog::open(&folder.log(), None)?, false, folder.path())
}

/// Checks under these flags and those that the runs stored, and writes the reports into `output`. `is_partial`
/// says that some shards' logs were left out on purpose.
pub fn evidence(
    flags: &CheckArgs,
    mut evidence: Evidence,
    logs: &mut [impl Log],
    is_partial: bool,
    output: &Path,
) -> anyhow::Result<Results> {
    Results::clear(output)?;
    let mut policy =
        Policy { strict: flags.strict || evidence.runs.iter().any(|run| run.strict), allow: flags.allow.clone() };
    for rule in evidence.runs.iter().flat_map(|run| &run.allow) {
        policy.allow.push(rule.parse().map_err(|problem| anyhow::anyhow!("run.json allows {rule:?}, but {problem}"))?);
    }
    policy.allow.sort();
    policy.allow.dedup();
    evidence.missing.splice(..0, shortfalls(&evidence.runs, &policy.allow));
    let line = Line::new();
    let progress = |done, all| line.show_replay(done, all);
    let options =
        Options { policy, latency_folder: Some(output), list_snapshots: false, is_partial, progress: Some(&progress) };
    let report = check(&evidence, logs, &options)?;
    write_reports(flags, report, evidence, output)
}

/// The ways in which these runs were less than what was asked for, so that they cannot pass.
pub fn shortfalls(runs: &[Run], allowed: &[Rule]) -> Vec<String> {
    let is_interrupted = runs.iter().any(|run| run.generator.as_ref().is_some_and(|generator| generator.interrupted));
    let dead = runs.iter().flat_map(|run| &run.dead_replicas).filter(|_| !allowed.contains(&Rule::Liveness));
    let dead = dead.map(|(address, error)| format!("the replica at {address} does not answer: {error}"));
    is_interrupted.then(|| "the run was interrupted".to_owned()).into_iter().chain(dead).collect()
}

/// Thresholds on the command line replace those that the runs stored.
pub fn write_reports(flags: &CheckArgs, report: Report, evidence: Evidence, output: &Path) -> anyhow::Result<Results> {
    let mut thresholds = flags.threshold.clone();
    for text in evidence.runs.iter().flat_map(|run| &run.thresholds).filter(|_| flags.threshold.is_empty()) {
        let threshold =
            text.parse().map_err(|problem| anyhow::anyhow!("run.json has the threshold {text:?}: {problem}"))?;
        if !thresholds.contains(&threshold) {
            thresholds.push(threshold);
        }
    }
    report.damage.iter().for_each(|damage| say(format_args!("error: {}", Printable(damage))));
    let results = Results::new(report, evidence.runs, evidence.faults, &thresholds, output);
    results.write()?;
    Ok(results)
}

/// The segment files in or under `folder`: a run folder has them in `log/`, and an export at its top.
pub fn segments_in(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), RunFolder::at(folder).log()].into_iter().find(|path| FolderLog::is_in(path))
}
