//! `real-time-order`: if an operation was answered before another began, and that other ran, their positions are in
//! that order. The replica that answered too early is to blame.

use crate::{
    Finding, Findings, Rule,
    pairing::{Pairing, Placed, Standing},
};

pub fn check(pairing: &mut Pairing<'_>, findings: &mut Findings) {
    let history = pairing.history;
    // Per file: of the operations that ran at this position or a lower one, the one that began last.
    let mut latest: Vec<Option<(i64, Placed)>> = vec![None; history.files()];
    let mut early = Vec::new();
    for &placed in &pairing.placed {
        let (attempts, standing) = (history.attempts(placed.operation), pairing.standing(placed.operation));
        // A read that did not run is held to its window instead.
        let is_ordered =
            standing.ran() || (standing != Standing::Lost && !history.first_row(placed.operation).is_read());
        for &row in attempts.iter().filter(|&&row| is_ordered && history.row(row).is_answered()) {
            let end = history.end(row);
            if let Some((begin_ns, other)) = latest[end.file].filter(|&(begin_ns, _)| end.ns < begin_ns) {
                report(pairing, row, placed, other, begin_ns.saturating_sub(end.ns), findings);
                early.push((placed.operation, if standing.ran() { Standing::RanLate } else { Standing::Lost }));
            }
        }
        if let Some(begin) = history.begin(attempts).filter(|_| standing.ran())
            && latest[begin.file].is_none_or(|(begin_ns, _)| begin_ns < begin.ns)
        {
            latest[begin.file] = Some((begin.ns, placed));
        }
    }
    early.into_iter().for_each(|(operation, standing)| pairing.set_standing(operation, standing));
}

#[cold]
fn report(pairing: &Pairing<'_>, row: u32, placed: Placed, other: Placed, gap_ns: i64, findings: &mut Findings) {
    let history = pairing.history;
    let (position, before) = (placed.position(), other.position());
    let later = history.request(history.attempts(other.operation)[0]);
    let gap = kafkatable_runfolder::latency::micros(gap_ns as f64 / 1e3);
    let message = if position == before {
        format!("{gap} before {later} began, yet it was that one which used up its counter, at offset {position}")
    } else {
        format!("{gap} before {later} began, yet it stands at offset {position}, after that one at {before}")
    };
    let finding =
        Finding::of_row(history, row, Some(position), message).showing(format_args!("before {before}"), position);
    findings.add_for_row(Rule::RealTimeOrder, history, finding);
}
