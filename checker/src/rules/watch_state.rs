//! `watch-state`: each scan, and each watcher's whole mirror after each update, equals the replay at its offset. A
//! watcher's offsets never fall, and after healing its mirror is the final state. A scan is at or past every operation
//! that was answered before it began.
//!
//! It does not bound how far a watcher lags while the load runs.

use std::{cmp::Reverse, collections::BTreeMap};

use kafkatable_log::Log;
use kafkatable_protocol::text::{Quoted, counted};

use super::state::Compared;
use crate::{
    Error, Finding, Findings, Report, Rule,
    case::{Case, Horizon},
    explain::observation::name_keys,
    live::{Observation, Seen, replay::visit_offsets},
    pairing::Pairing,
};

/// The rule at work on one run's observations.
pub struct WatchState<'a> {
    pub case: &'a Case<'a>,
    pub seen: &'a Seen<'a>,
    pub findings: &'a mut Findings,
    pub report: &'a mut Report,
}

impl WatchState<'_> {
    pub fn check(mut self, pairing: &Pairing<'_>, horizon: &Horizon, log: &mut dyn Log) -> Result<(), Error> {
        let seen = self.seen;
        let (mut results, mut final_digests) = (vec![Compared::No; seen.observations.len()], None);
        let offsets = seen
            .observations
            .iter()
            .map(|observation| observation.offset)
            .chain(seen.watched.map(|it| it.final_offset));
        visit_offsets(self.case, log, &seen.prefixes, offsets, |place, _, digests| {
            match seen.observations.get(place) {
                Some(observation) if observation.digest == digests[observation.prefix as usize] => {
                    results[place] = Compared::Equal
                }
                Some(_) => results[place] = Compared::Different,
                None => final_digests = Some(digests.to_vec()),
            }
        })?;
        self.check_contents(&results, log)?;
        self.check_offsets_exist(horizon, &mut results);
        self.check_offsets_rise();
        self.check_scans_are_fresh(pairing);
        // A mirror that is wrong already has its finding, and its culprit.
        self.check_ends(|place| {
            let observation = &seen.observations[place];
            let digests = final_digests.as_ref()?;
            Some(results[place] == Compared::Different || digests[observation.prefix as usize] == observation.digest)
        });
        self.count(&results);
        Ok(())
    }

    fn finding(&self, observation: &Observation, problem: impl std::fmt::Display) -> Finding {
        let message = format!("{} {problem}", self.seen.describe(observation));
        Finding {
            offset: Some(observation.offset),
            time_ns: Some(observation.arrival_ns),
            message,
            ..Finding::default()
        }
    }

    fn blame_sender(&mut self, observation: &Observation, finding: Finding) {
        self.findings.add(Rule::WatchState, Some(self.seen.replica(observation)), finding);
    }

    /// A mirror stays wrong under right changes, so only the update that made it wrong is a finding.
    fn check_contents(&mut self, results: &[Compared], log: &mut dyn Log) -> Result<(), Error> {
        let seen = self.seen;
        let is_wrong_scan =
            |&place: &usize| seen.observations[place].watcher.is_none() && results[place] == Compared::Different;
        // Each with whether its sender is the only suspect.
        let mut culprits: BTreeMap<_, _> =
            (0..results.len()).filter(is_wrong_scan).map(|place| (place, true)).collect();
        for places in seen.by_watcher.values() {
            // The suspects sent the updates since the mirror was last replaced, or known to be right.
            let (mut suspects, mut is_wrong) = (Vec::new(), false);
            for &place in places {
                let observation = &seen.observations[place];
                if observation.whole || results[place] == Compared::Equal {
                    (suspects, is_wrong) = (Vec::new(), false);
                }
                if results[place] != Compared::Equal && !suspects.contains(&observation.replica) {
                    suspects.push(observation.replica);
                }
                if results[place] == Compared::Different && !std::mem::replace(&mut is_wrong, true) {
                    culprits.insert(place, suspects.len() == 1);
                }
            }
        }
        let differs = |&place: &usize| (place, self.finding(&seen.observations[place], "differs from the replay"));
        let mut wrong = culprits.keys().map(differs).collect();
        name_keys(self.case, seen, log, &mut wrong)?;
        for (place, finding) in wrong {
            self.findings.add(
                Rule::WatchState,
                culprits[&place].then(|| seen.replica(&seen.observations[place])),
                finding,
            );
        }
        Ok(())
    }

    fn check_offsets_exist(&mut self, horizon: &Horizon, results: &mut [Compared]) {
        let (seen, end) = (self.seen, horizon.coverage.end());
        for (observation, result) in seen.observations.iter().zip(results) {
            if observation.offset < -1 || (horizon.is_closed && observation.offset >= end) {
                *result = Compared::Different;
                let finding =
                    self.finding(observation, format_args!("lies outside the log, whose last offset is {}", end - 1));
                self.blame_sender(observation, finding);
            }
        }
    }

    fn check_offsets_rise(&mut self) {
        let seen = self.seen;
        for pair in seen.by_watcher.values().flat_map(|places| places.windows(2)) {
            let (before, observation) = (seen.observations[pair[0]].offset, &seen.observations[pair[1]]);
            if observation.offset < before {
                let finding = self
                    .finding(observation, format_args!("went back in time, from offset {before}"))
                    .showing(format_args!("{before} or later"), observation.offset);
                self.blame_sender(observation, finding);
            }
        }
    }

    /// Walks down the positions. The first operation that was answered before a scan began is its floor.
    fn check_scans_are_fresh(&mut self, pairing: &Pairing<'_>) {
        let (seen, history) = (self.seen, self.case.history);
        let files = seen.files_on_its_clock(self.case.evidence);
        let mut scans: Vec<_> = seen.observations.iter().filter(|observation| observation.watcher.is_none()).collect();
        scans.sort_by_key(|scan| Reverse(scan.start_ns));
        let mut waiting = scans.into_iter().peekable();
        for (row, position) in pairing.answers_downwards().filter(|&(row, _)| files.contains(&history.file_of(row))) {
            while let Some(scan) = waiting.next_if(|scan| history.row(row).end_ns() < scan.start_ns) {
                if scan.offset < position {
                    let request = history.request(row);
                    let finding = self
                        .finding(
                            scan,
                            format_args!("lacks {request}, at {position}, which was answered before it began"),
                        )
                        .showing(format_args!("{position} or later"), scan.offset);
                    self.blame_sender(scan, finding);
                }
            }
        }
    }

    /// `will_do` tells whether a mirror from before the final offset holds the final state, if the log covers that.
    fn check_ends(&mut self, will_do: impl Fn(usize) -> Option<bool>) {
        let (seen, runs) = (self.seen, &self.case.evidence.runs);
        let Some(watched) = seen.watched else { return };
        // Only a run that healed its own faults knows that nothing kept a replica away.
        let is_healed =
            seen.file.run.and_then(|run| runs[run].shard(self.case.shard)?.cluster.as_ref()?.healed.as_ref()).is_some();
        let (end, deadline) = (watched.final_offset, watched.deadline_s);
        for (watcher, first_replica) in (0..).zip(&watched.first_replicas) {
            let last = seen.by_watcher.get(&watcher).and_then(|places| places.last().copied());
            let is_final = last
                .map_or(Some(false), |last| (seen.observations[last].offset >= end).then_some(true).or(will_do(last)));
            let last = last.map(|last| &seen.observations[last]);
            let replica = last.map_or(first_replica.as_str(), |last| seen.replica(last));
            let state = last.map_or("has no update".to_owned(), |last| format!("stands at offset {}", last.offset));
            let message = format!(
                "watcher {watcher} {state} from {}, and did not get the final state, of offset {end}, within {deadline} s",
                Quoted(replica)
            );
            match is_final {
                Some(true) => {}
                Some(false) if is_healed => {
                    let finding = Finding { offset: last.map(|last| last.offset), message, ..Finding::default() };
                    self.findings.add(Rule::WatchState, Some(replica), finding);
                }
                _ => self.report.missing.push(message),
            }
        }
        for replica in &watched.unscanned {
            let message = format!("{} answered no scan within {deadline} s at the end", Quoted(replica));
            if is_healed {
                self.findings.add(Rule::WatchState, Some(replica), Finding { message, ..Finding::default() });
            } else {
                self.report.warnings.push(message);
            }
        }
    }

    fn count(&mut self, results: &[Compared]) {
        let (seen, report) = (self.seen, &mut *self.report);
        let count = |is_scan: bool, is_compared: bool| {
            let all = seen.observations.iter().zip(results);
            all.filter(|&(observation, &result)| {
                (observation.watcher.is_none(), result != Compared::No) == (is_scan, is_compared)
            })
            .count() as u64
        };
        let (counts, unchecked) = (&mut report.counts, [(count(false, false), "update"), (count(true, false), "scan")]);
        counts.updates += count(false, true);
        counts.scans += count(true, true);
        counts.unchecked_updates += unchecked[0].0;
        counts.unchecked_scans += unchecked[1].0;
        report.compared.insert(Rule::WatchState, counts.updates + counts.scans);
        for (count, noun) in unchecked.into_iter().filter(|&(count, _)| count > 0) {
            report.missing.push(format!("{} not checked: the log does not cover them", counted(count, noun)));
        }
        for replica in seen.watched.iter().flat_map(|watched| &watched.without_service) {
            let replica = Quoted(replica);
            report.notes.push(format!("live reads of {replica} were not compared: it has no KafkaTableLive service"));
        }
    }
}
