//! Hands each era's evidence to the real checker.

use std::{error::Error, fs, path::Path};

use kafkatable_checker::{Evidence, HistoryFile, Options, Policy, Report, Rule, Verdict, WatchFile, check};
use kafkatable_log::Topics;
use kafkatable_runfolder::watched::Writer;

use crate::{
    Milestone, Promise,
    world::{Era, World},
};

/// The checker reads histories from files, which go into `folder`.
pub fn judge(world: &mut World, folder: &Path) {
    let eras = std::mem::take(&mut world.eras);
    for (number, mut era) in eras.into_iter().enumerate().filter(|(_, era)| !era.is_void) {
        era.store.get_or_insert_with(|| std::mem::take(&mut world.store));
        let has_answer = era.has_answer;
        // Junk and reused xids are there on purpose. A change of log upsets the numbers of turns. The checker is not
        // shown foreign snapshots, so it could not know why answers are missing after a start from one.
        let waived =
            [(Rule::LogHygiene, true), (Rule::SnapshotTurn, number > 0), (Rule::SavedAnswer, world.has_lost_answers)];
        let allow = waived.into_iter().filter_map(|(rule, is_waived)| is_waived.then_some(rule)).collect();
        let (report, history) = match check_era((number, era), &world.topics, Policy { strict: true, allow }, folder) {
            Ok(checked) => checked,
            Err(error) => return world.violate(Promise::Checker, format!("the check failed: {error}")),
        };
        world.trace.update(&history);
        let counts = report.counts;
        for (milestone, count) in [
            (Milestone::AnswersChecked, counts.answers),
            (Milestone::SnapshotsChecked, counts.snapshots),
            (Milestone::StatesChecked, counts.states),
            (Milestone::UpdatesChecked, counts.updates),
            (Milestone::ScansChecked, counts.scans),
        ] {
            world.coverage.add(milestone, count);
            world.trace.update(&count.to_le_bytes());
        }
        // An era can be too short to leave any evidence.
        if report.verdict == Verdict::Fail || (report.verdict != Verdict::Pass && has_answer) {
            return world.violate(Promise::Checker, describe(&report));
        }
    }
}

/// Returns the report and the history.
fn check_era(
    (number, era): (usize, Era),
    topics: &[Topics],
    policy: Policy,
    folder: &Path,
) -> Result<(Report, Vec<u8>), Box<dyn Error>> {
    let (history, history_path) = (era.history.finish()?, folder.join("history.csv"));
    write_anew(&history_path, |path| Ok(fs::write(path, &history)?))?;
    let mut evidence = Evidence { states: era.states, log_is_live: true, ..Evidence::default() };
    evidence.histories.push(HistoryFile { path: history_path.clone(), ..HistoryFile::default() });
    for (topics, deliveries) in topics.iter().zip(&era.deliveries).filter(|(_, deliveries)| !deliveries.is_empty()) {
        let (shard, path) = (topics.shard(), folder.join(format!("watched-{}.pb", topics.shard().number())));
        write_anew(&path, |path| Ok(Writer::create(path)?.append_all(deliveries)?))?;
        evidence.watches.push(WatchFile { shard, path, run: None, same_clock: vec![history_path.clone()] });
    }
    let store = era.store.expect("the era has ended");
    let mut logs: Vec<_> = topics.iter().map(|topics| store.log_for_audit(topics, number)).collect();
    let options = Options { policy, ..Options::default() };
    Ok((check(&evidence, &mut logs, &options)?, history))
}

/// Some file systems go to the disk when a file is overwritten, and not when it is new.
fn write_anew(path: &Path, write: impl FnOnce(&Path) -> Result<(), Box<dyn Error>>) -> Result<(), Box<dyn Error>> {
    _ = fs::remove_file(path);
    write(path)
}

fn describe(report: &Report) -> String {
    let mut counted = report.findings.iter().filter(|&(rule, ..)| report.policy.counts(rule));
    match counted.find_map(|(rule, _, group)| Some((rule, group.kept.first()?))) {
        Some((rule, finding)) => format!("{rule}: {}", finding.message),
        None => format!("the check is inconclusive: {}", report.missing.join("; ")),
    }
}
