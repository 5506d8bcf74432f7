//! `lost-write`: each acknowledged write ran, or was overtaken, or lost its xid to another request. The same two
//! excuses decide whether `STALE` was the right answer.

use std::cmp::Reverse;

use kafkatable_protocol::Outcome;

use crate::{
    Finding, Findings, Rule,
    attempt::Answer,
    case::Horizon,
    history::{Moment, Operation},
    pairing::{Open, Pairing, Standing},
};

pub fn check(pairing: &mut Pairing<'_>, horizon: &Horizon, findings: &mut Findings) {
    let history = pairing.history;
    let mut doubted = std::mem::take(&mut pairing.doubted);
    doubted.sort_unstable_by_key(|open| Reverse(open.operation));
    let mut last_begins = None;
    let mut higher = Higher::default();
    let mut lost = Vec::new();
    for open in doubted {
        let (answer, end) = (history.row(open.row).result().unwrap_or_default(), history.end(open.row));
        let standing = pairing.standing(open.operation);
        let claims_to_have_run = !matches!(answer.outcome, Outcome::Unspecified | Outcome::Stale);
        if !claims_to_have_run && (standing == Standing::LostXid || higher.overtook(pairing, open.operation, end)) {
            check_excused(pairing, open, answer, horizon, findings);
            continue;
        }
        // The record that would excuse this answer may lie beyond the end of the replay. So the answer is reported only
        // if the replay contradicts it, if the log is closed, or if an operation that began after it is in the log.
        let is_contradicted = claims_to_have_run
            && (standing != Standing::Unreached || answer.offset.is_some_and(|offset| offset < horizon.coverage.end()));
        let is_proven = is_contradicted
            || horizon.is_closed
            || last_begins.get_or_insert_with(|| last_begin_per_file(pairing))[end.file] > end.ns;
        if !is_proven {
            pairing.unchecked_answers += 1;
            continue;
        }
        report(pairing, open, answer, findings);
        lost.extend((!standing.ran()).then_some(open.operation));
    }
    lost.into_iter().for_each(|operation| pairing.set_standing(operation, Standing::Lost));
}

/// Another implementation may add an offset, or the key's value, to an answer that ran nothing.
fn check_excused(pairing: &mut Pairing<'_>, open: Open, answer: Answer, horizon: &Horizon, findings: &mut Findings) {
    let possible = open.position.unwrap_or(0)..if horizon.is_closed { horizon.coverage.end() } else { i64::MAX };
    let Some(claimed) = answer.offset.filter(|claimed| !possible.contains(claimed)) else {
        return pairing.windowed.extend(answer.value.map(|_| open));
    };
    let message = format_args!("as of offset {claimed}, where that is not right");
    let finding = Finding::of_row(pairing.history, open.row, open.position, message)
        .showing(format_args!("offset {}", possible.start), format_args!("offset {claimed}"));
    findings.add_for_row(Rule::WrongAnswer, pairing.history, finding);
}

fn report(pairing: &Pairing<'_>, open: Open, answer: Answer, findings: &mut Findings) {
    let history = pairing.history;
    let offset = answer.offset.filter(|&offset| offset >= 0).or(open.position);
    if answer.outcome == Outcome::Stale {
        let message = "with STALE, though no higher counter of its client, and no other request under its xid, had run";
        let finding = Finding::of_row(history, open.row, offset, message).showing("not STALE", "STALE");
        return findings.add_for_row(Rule::WrongAnswer, history, finding);
    }
    let message = match pairing.standing(open.operation) {
        Standing::LostXid => "as run, but another request ran under its xid",
        _ => "with OK, but it never ran in the log",
    };
    let finding = Finding::of_row(history, open.row, offset, message).showing("in the log", "absent");
    findings.add_for_row(Rule::LostWrite, history, finding);
}

fn last_begin_per_file(pairing: &Pairing<'_>) -> Vec<i64> {
    let history = pairing.history;
    let mut last = vec![i64::MIN; history.files()];
    let ran = pairing.placed.iter().filter(|placed| pairing.standing(placed.operation).ran());
    for begin in ran.filter_map(|placed| history.begin(history.attempts(placed.operation))) {
        last[begin.file] = last[begin.file].max(begin.ns);
    }
    last
}

/// When the operations that ran with a higher counter began. It is asked about a client's operations from the last
/// to the first, so each of its rows is looked at once at most.
#[derive(Default)]
struct Higher {
    /// The places that have been taken in.
    seen: std::ops::Range<usize>,
    earliest: Option<Moment>,
    /// Whether they are not all on one clock, so that some cannot be compared with any answer.
    mixed: bool,
}

impl Higher {
    /// Whether a higher counter ran in an operation that may have begun before `end`.
    fn overtook(&mut self, pairing: &Pairing<'_>, operation: Operation, end: Moment) -> bool {
        let (history, row) = (pairing.history, pairing.history.first_row(operation));
        let may_precede = |begin: Moment| begin.file != end.file || begin.ns < end.ns;
        let begins = |places| {
            let ran = history.operations(places).filter(|&other| pairing.standing(other).ran());
            ran.map(|other| history.begin(history.attempts(other)))
        };
        let higher = history.places_of_xid(row.client, row.counter).end..history.places_of(row.client).end;
        // Nearly always it was the next one that ran.
        let next = higher.start..higher.end.min(higher.start + 4);
        if pairing.foreign_counters[row.client as usize] > Some(row.counter)
            || begins(next).any(|begin| begin.is_none_or(may_precede))
        {
            return true;
        }
        if self.seen.end != higher.end {
            *self = Self { seen: higher.end..higher.end, ..Self::default() };
        }
        for begin in begins(higher.start..self.seen.start) {
            self.mixed |= begin.is_none_or(|begin| self.earliest.is_some_and(|earliest| earliest.file != begin.file));
            self.earliest = self.earliest.into_iter().chain(begin).min_by_key(|moment| moment.ns);
        }
        self.seen.start = higher.start;
        self.mixed || self.earliest.is_some_and(may_precede)
    }
}
