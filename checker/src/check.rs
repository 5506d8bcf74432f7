//! A check from start to end.

use std::{ops::Range, path::Path, thread};

use kafkatable_kafka::{Log, Topic};

use crate::{
    Error, Evidence, Findings, Policy, Report, Rule, Verdict,
    claims::Claims,
    explain::{blame, difference, story},
    history::History,
    latency,
    live::{Seen, delay},
    pass::Case,
    rules::{liveness, negative_value, snapshot_turn, watch_state::WatchState},
    tally,
};

#[derive(Default)]
pub struct Options<'a> {
    pub policy: Policy,
    /// Where the latency files go, if they are wanted.
    pub latency_folder: Option<&'a Path>,
    pub list_snapshots: bool,
    /// Told now and then how far the replay has come within the log's offsets.
    pub progress: Option<&'a dyn Fn(i64, Range<i64>)>,
}

/// With no log, only the latency is computed, and the verdict is [`Verdict::Unchecked`].
pub fn check(evidence: &Evidence, log: Option<&mut dyn Log>, options: &Options<'_>) -> Result<Report, Error> {
    let mut report = Report {
        policy: options.policy.clone(),
        has_history: !evidence.histories.is_empty(),
        has_watchers: !evidence.watches.is_empty(),
        missing: evidence.missing.clone(),
        ..Report::default()
    };
    // Before the log's end is asked for, so that a live log holds all that these rows tell of.
    let history = History::read(evidence, &mut report.missing)?;
    let read = |file| Seen::read(evidence, file, &history.keys, &mut report.missing);
    let seen = evidence.watches.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    report.delivery = delay::measure(&seen, evidence, &history);
    thread::scope(|scope| {
        let (history, folder) = (&history, options.latency_folder);
        let latency =
            scope.spawn(move || folder.map_or(Ok(None), |folder| latency::measure(history, evidence, folder)));
        if let Some(log) = log {
            judge(evidence, history, &seen, log, options, &mut report)?;
        }
        report.latency = latency.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(report)
    })
}

fn judge(
    evidence: &Evidence,
    history: &History,
    seen: &[Seen<'_>],
    log: &mut dyn Log,
    options: &Options<'_>,
    report: &mut Report,
) -> Result<(), Error> {
    let mut unreadable = Findings::default();
    let claims = Claims::read(evidence, history, log, &mut unreadable)?;
    let case = Case { evidence, history, claims: &claims, span: log.span(Topic::Operations)? };
    let progress = |offset| options.progress.into_iter().for_each(|tell| tell(offset, case.span.clone()));
    let (mut pass, horizon) = case.pass(log, None, &progress)?;
    let mut findings = std::mem::take(&mut pass.findings);
    unreadable.groups.into_values().for_each(|group| findings.merge(Rule::LogHygiene, None, group));
    tally::fill(&case, &pass, &horizon, options.list_snapshots, report);
    for seen in seen {
        WatchState { case: &case, seen, findings: &mut findings, report }.check(&pass.ledger, &horizon, log)?;
    }
    let results = pass.states.results;
    drop(pass.ledger);

    negative_value::check(&case, &mut findings);
    report.compared.insert(Rule::Liveness, liveness::check(&case, &mut findings, &mut report.missing));
    let mut damage = horizon.coverage.damage.or(claims.damage.clone()).or(log.damage());
    match snapshot_turn::check(&case, log, &mut findings) {
        Ok(compared) => _ = report.compared.insert(Rule::SnapshotTurn, compared),
        Err(Error::Log(found @ kafkatable_kafka::Error::Damaged { .. })) => _ = damage.get_or_insert(found),
        Err(error) => return Err(error),
    }
    findings.tidy();

    difference::explain(&case, &results, log, &mut findings)?;
    report.notes.extend(blame::reassign(&case, &results, log, &mut findings)?);
    report.stories = story::tell(&case, &results, log, &mut findings, |rule| options.policy.counts(rule))?;
    report.warnings.extend(log.warnings());
    report.damage = damage.map(|damage| damage.to_string());
    report.verdict = if findings.iter().any(|(rule, ..)| options.policy.counts(rule)) {
        Verdict::Fail
    } else if report.missing.is_empty() && report.damage.is_none() {
        Verdict::Pass
    } else {
        Verdict::Inconclusive
    };
    report.findings = findings;
    Ok(())
}
