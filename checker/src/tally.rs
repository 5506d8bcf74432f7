//! Says what a pass compared, and what it could not.

use std::collections::BTreeSet;

use kafkatable_protocol::{
    Shard,
    text::{Quoted, counted},
};

use crate::{
    Counts, Evidence, Fate, Report, Rule, Snapshot, Unanswered,
    case::{Case, Horizon},
    history::History,
    pairing::Standing,
    pass::Pass,
    rules::state::Compared,
};

pub fn fill(case: &Case<'_>, pass: &Pass<'_>, horizon: &Horizon, list_snapshots: bool, report: &mut Report) {
    let (answered, writes) = case
        .history
        .rows
        .iter()
        .filter(|row| row.is_answered())
        .fold((0, 0), |(all, writes), row| (all + 1, writes + u64::from(!row.is_read())));
    let unchecked_answers = pass.pairing.unchecked_answers;
    let mut counts = Counts {
        records: horizon.coverage.records,
        answers: answered - unchecked_answers,
        unchecked_answers,
        ..Counts::default()
    };
    let mut replicas = BTreeSet::new();
    for (number, (claim, &result)) in case.claims.all.iter().zip(&pass.states.results).enumerate() {
        match (claim.place(), result) {
            (Some(_), _) if claim.is_abridged || horizon.coverage.trusted.contains(&number) => {}
            (Some(_), Compared::No) => counts.unchecked_snapshots += 1,
            (Some(_), _) => counts.snapshots += 1,
            (None, Compared::No) => counts.unchecked_states += 1,
            (None, _) => {
                counts.states += 1;
                replicas.insert(claim.author);
            }
        }
        report.snapshots.extend(claim.place().filter(|_| list_snapshots).map(|place| Snapshot {
            offset: claim.offset,
            ordering_offset: claim.ordering_offset,
            place,
            is_verified: result == Compared::Equal,
            is_wrong: result == Compared::Different,
            trust: case.claims.trust(number),
            is_abridged: claim.is_abridged,
        }));
    }
    counts.replicas = replicas.len() as u64;

    let (everything, placed) = (counts.answers + counts.snapshots + counts.states, pass.pairing.placed.len() as u64);
    report.compared.extend([
        (Rule::WrongAnswer, counts.answers),
        (Rule::LostWrite, writes.min(counts.answers)),
        (Rule::NegativeValue, everything),
        (Rule::RealTimeOrder, placed),
        (Rule::UnrequestedRecord, placed),
        (Rule::SnapshotState, counts.snapshots),
        (Rule::ReplicaState, counts.states),
        (Rule::LogHygiene, counts.records),
        (Rule::WrongShard, if case.shard == Shard::WHOLE { 0 } else { counts.records }),
    ]);
    report.compared.extend(&pass.compared);
    report.counts = counts;
    report.unanswered = fates(case, pass, horizon);
    describe_log(case, horizon, report);
    describe_unchecked(case, pass, report);
}

/// Why a check that compared this much proves nothing, if that is so. `histories` are those of the checked shards.
pub fn emptiness<'a>(
    evidence: &Evidence,
    mut histories: impl Iterator<Item = &'a History>,
    counts: Counts,
) -> Option<&'static str> {
    let loads = || (0..evidence.histories.len()).filter(|&file| !evidence.histories[file].is_probe);
    let has_answer = |history: &History| {
        loads().flat_map(|file| history.rows_of_file(file)).any(|row| history.row(row).is_answered())
    };
    if loads().count() > 0 && !histories.any(has_answer) {
        return Some("the history holds no answer");
    }
    (counts.answers + counts.snapshots + counts.states == 0)
        .then_some("nothing was compared: no answer, no snapshot and no state")
}

fn describe_log(case: &Case<'_>, horizon: &Horizon, report: &mut Report) {
    let coverage = &horizon.coverage;
    let lacking = |offsets: &std::ops::Range<i64>| {
        format!("offsets {} to {} of the log are missing", offsets.start, offsets.end - 1)
    };
    if coverage.stretches.is_empty() {
        report.missing.push(format!("{}, and it has no snapshot to start from", lacking(&(0..case.span.start))));
    }
    report.missing.extend(coverage.holes.iter().map(lacking));
    if let Some(end) = case.promised_end().filter(|&end| case.span.end < end && !case.evidence.log_is_live) {
        report.missing.push(lacking(&(case.span.end..end)));
    }
    if case.claims.initial.is_some() && case.span.start == 0 {
        report.notes.push(
            "the replay starts from the table's initial snapshot, which is not empty and has to be trusted".to_owned(),
        );
    }
    for claim in coverage.trusted.iter().map(|&number| &case.claims.all[number]) {
        let (offset, author) = (claim.offset, Quoted(case.claims.author(claim)));
        report.notes.push(format!(
            "the replay starts from the snapshot at offset {offset}, by {author}, which it has to trust"
        ));
    }
    let beyond =
        case.claims.all.iter().filter(|claim| claim.place().is_some() && claim.offset >= case.span.end).count();
    if beyond > 0 && !horizon.is_closed {
        report.warnings.push(format!("{} beyond the log's end: not checked", counted(beyond as u64, "snapshot")));
    }
}

fn describe_unchecked(case: &Case<'_>, pass: &Pass<'_>, report: &mut Report) {
    let (counts, used_up) = (report.counts, pass.pairing.used_up);
    let mut lacks = |count: u64, noun: &str, why: &str| {
        report.missing.extend((count > 0).then(|| format!("{} not checked: {why}", counted(count, noun))))
    };
    lacks(counts.unchecked_answers - used_up, "answer", "the log does not cover them");
    lacks(used_up, "answer", "their xids were used up before the run began");
    lacks(counts.unchecked_states, "state", "the log does not cover them");
    for replica in case.clusters().flat_map(|cluster| &cluster.without_debug) {
        report.notes.push(format!("the state of {} was not compared: it has no debug service", Quoted(replica)));
    }
}

fn fates(case: &Case<'_>, pass: &Pass<'_>, horizon: &Horizon) -> Vec<Unanswered> {
    let history = case.history;
    let fate_of = |&(operation, position, outcome)| {
        let row = history.attempts(operation)[0];
        let fate = match (pass.pairing.standing(operation), position) {
            (standing, Some(offset)) if standing.ran() => Fate::Ran { offset, outcome },
            (_, Some(offset)) => Fate::Overtaken { offset },
            (Standing::Unreached, None) if horizon.is_closed => Fate::Absent,
            _ => Fate::Unknown,
        };
        let request = history.request(row);
        let xid = kafkatable_protocol::Xid { client: request.client.to_owned(), counter: request.counter };
        (!case.evidence.histories[history.file_of(row)].is_probe).then(|| Unanswered {
            xid,
            key: request.key.to_owned(),
            op: request.op.map(str::to_owned),
            fate,
        })
    };
    pass.pairing.unanswered.iter().filter_map(fate_of).collect()
}
