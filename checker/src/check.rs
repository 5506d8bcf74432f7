//! A check from start to end.

use std::{
    num::NonZeroUsize,
    path::Path,
    sync::atomic::{AtomicI64, Ordering},
    thread,
};

use kafkatable_log::{Log, Topic, lacking_shards};
use kafkatable_protocol::{Shape, Shard, text::Quoted};
use parking_lot::Mutex;

use crate::{
    Error, Evidence, Findings, Policy, Report, Rule,
    case::Case,
    claims::Claims,
    explain::{blame, cause, difference, story},
    history::History,
    latency,
    live::{Seen, delay},
    pass::Pass,
    rules::{liveness, negative_value, snapshot_turn, watch_state::WatchState},
    tally, trusted_start,
};

#[derive(Default)]
pub struct Options<'a> {
    pub policy: Policy,
    /// Where the latency files go, if they are wanted.
    pub latency_folder: Option<&'a Path>,
    pub list_snapshots: bool,
    /// Whether the shards without a log were left out on purpose. Otherwise they make the check inconclusive.
    pub is_partial: bool,
    /// Told now and then how many offsets have been replayed, of how many in the shards begun so far.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
}

/// `logs` are those of a table's shards, in their order. With none, only the latency is computed, and the verdict is
/// [`Unchecked`](crate::Verdict::Unchecked).
pub fn check(evidence: &Evidence, logs: &mut [impl Log], options: &Options<'_>) -> Result<Report, Error> {
    let shape = shape_of(evidence, logs)?;
    let mut report = Report {
        policy: options.policy.clone(),
        has_history: !evidence.histories.is_empty(),
        has_watchers: !evidence.watches.is_empty(),
        missing: evidence.missing.clone(),
        ..Report::default()
    };
    // The histories are read before the logs' ends are asked for, so that a live log holds all that these rows tell of.
    let histories = History::read(evidence, shape, &mut report.missing)?;
    if let Some(kept) = logs.iter().find_map(Log::kept_prefix) {
        refuse_what_was_redacted(kept, evidence, &histories)?;
        report.notes.push(format!("the log is redacted, so only the keys under {kept:?} were checked"));
    }
    let seen = evidence.watches.iter().map(|file| Seen::read(evidence, file, &histories, &mut report.missing));
    let seen = seen.collect::<Result<Vec<_>, _>>()?;
    report.delivery = delay::measure(&seen, evidence, &histories);
    let checker = Checker { evidence, histories: &histories, seen: &seen, options, offsets: Default::default() };
    thread::scope(|scope| {
        let (histories, folder) = (&histories, options.latency_folder);
        let latency =
            scope.spawn(move || folder.map_or(Ok(None), |folder| latency::measure(histories, evidence, folder)));
        if !logs.is_empty() {
            checker.all(logs, &mut report)?;
        }
        report.latency = latency.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok(report)
    })
}

/// `None` if neither a log nor a run tells. Evidence of another table would be held against the wrong shards, or none.
fn shape_of(evidence: &Evidence, logs: &[impl Log]) -> Result<Option<Shape>, Error> {
    let runs = evidence.runs.iter().map(|run| ("a run.json", run.shape()));
    let of_log = logs.first().map(|log| log.topics().shape());
    let Some(shape) = of_log.or(runs.clone().next().map(|(_, shape)| shape)) else { return Ok(None) };
    let states = evidence.states.iter().map(|state| (state.source.as_str(), Shape::of(shape.kind, state.shard)));
    let watches = evidence.watches.iter().map(|file| ("a watched.pb", Shape::of(shape.kind, file.shard)));
    match runs.chain(states).chain(watches).find(|&(_, other)| other != shape) {
        Some((what, other)) => Err(Error::OtherTable { what: what.to_owned(), other, shape }),
        None => Ok(Some(shape)),
    }
}

/// Anything else would differ from the replay, though it is right.
fn refuse_what_was_redacted(kept: &str, evidence: &Evidence, histories: &[History]) -> Result<(), Error> {
    let mut names = histories.iter().flat_map(|history| history.keys.iter().chain(history.clients.iter()));
    let history = names.find(|name| !name.starts_with(kept)).map(|name| format!("a history with {}", Quoted(name)));
    let state = evidence.states.first().map(|state| format!("the state of {}", Quoted(&state.replica)));
    history.or(state).map_or(Ok(()), |what| Err(Error::Redacted { kept: kept.to_owned(), what }))
}

struct Checker<'a> {
    evidence: &'a Evidence,
    histories: &'a [History],
    seen: &'a [Seen<'a>],
    options: &'a Options<'a>,
    /// Those replayed, and those to replay.
    offsets: [AtomicI64; 2],
}

impl Checker<'_> {
    fn all(&self, logs: &mut [impl Log], report: &mut Report) -> Result<(), Error> {
        for (shard, part) in self.in_parallel(logs) {
            report.absorb(shard, part?);
        }
        for shard in lacking_shards(logs) {
            report.shards_left_out += u64::from(self.options.is_partial);
            match self.options.is_partial {
                true => report.notes.push(format!("shard {shard} was not checked")),
                false => report.missing.push(format!("there is no log of shard {shard}")),
            }
        }
        let histories = logs.iter().map(|log| &self.histories[log.topics().shard().index()]);
        report.missing.extend(tally::emptiness(self.evidence, histories, report.counts).map(str::to_owned));
        report.conclude();
        Ok(())
    }

    /// A thread per core takes shard after shard. The results are in the shards' order.
    fn in_parallel(&self, logs: &mut [impl Log]) -> Vec<(Shard, Result<Report, Error>)> {
        let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get).min(logs.len());
        let waiting = Mutex::new(logs.iter_mut());
        let work = || {
            let taken = std::iter::from_fn(|| waiting.lock().next());
            taken.map(|log| (log.topics().shard(), self.one(log))).collect::<Vec<_>>()
        };
        thread::scope(|scope| {
            let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
            let mut results = work();
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            results.sort_by_key(|&(shard, _)| shard);
            results
        })
    }

    fn one(&self, log: &mut dyn Log) -> Result<Report, Error> {
        let Self { evidence, histories, options, .. } = *self;
        let (shard, mut report, mut unreadable) = (log.topics().shard(), Report::default(), Findings::default());
        let history = &histories[shard.index()];
        let mut claims = Claims::read(evidence, history, log, &mut unreadable)?;
        let span = log.span(Topic::Operations)?;
        report.missing.extend(trusted_start::pass_over_refuted(&mut claims, history, log, &span)?);
        let case = Case { evidence, shard, history, histories, claims: &claims, span };
        let (mut pass, horizon) = Pass::run(&case, log, None, &self.progress_within(&case))?;
        let mut findings = std::mem::take(&mut pass.findings);
        unreadable.groups.into_values().for_each(|group| findings.merge(Rule::LogHygiene, None, group));
        tally::fill(&case, &pass, &horizon, options.list_snapshots, &mut report);
        for seen in self.seen.iter().filter(|seen| seen.file.shard == shard) {
            let rule = WatchState { case: &case, seen, findings: &mut findings, report: &mut report };
            rule.check(&pass.pairing, &horizon, log)?;
        }
        let results = pass.states.results;
        drop(pass.pairing);
        findings.blame_by_name(&evidence.replica_names);
        report.missing.extend(trusted_start::withhold_blame(&case, &horizon.coverage, &results, &mut findings));

        negative_value::check(&case, &mut findings);
        report.compared.insert(Rule::Liveness, liveness::check(&case, &mut findings, &mut report.missing));
        let mut damage = horizon.coverage.damage.or(claims.damage.clone()).or(log.damage());
        match snapshot_turn::check(&case, log, &mut findings) {
            Ok(compared) => _ = report.compared.insert(Rule::SnapshotTurn, compared),
            Err(Error::Log(found @ kafkatable_log::Error::Damaged { .. })) => _ = damage.get_or_insert(found),
            Err(error) => return Err(error),
        }
        findings.tidy();

        difference::explain(&case, &results, log, &mut findings)?;
        report.notes.extend(blame::reassign(&case, &results, log, &mut findings)?);
        cause::find(&case, &results, log, &mut findings)?;
        report.stories = story::tell(&case, &results, log, &mut findings, |rule| options.policy.counts(rule))?;
        report.warnings.extend(log.warnings());
        Ok(Report { findings, damage: damage.map(|damage| damage.to_string()), ..report })
    }

    /// What a replay tells the offset that it has reached.
    fn progress_within(&self, case: &Case<'_>) -> impl Fn(i64) {
        let ([done, all], reached) = (&self.offsets, AtomicI64::new(case.span.start));
        all.fetch_add(case.span.end - case.span.start, Ordering::Relaxed);
        move |offset| {
            done.fetch_add(offset - reached.swap(offset, Ordering::Relaxed), Ordering::Relaxed);
            let [done, all] = [done, all].map(|count| count.load(Ordering::Relaxed) as u64);
            self.options.progress.into_iter().for_each(|tell| tell(done, all));
        }
    }
}
