//! `wrong-answer`, for a read that was resent or did not run: it may show any state in its window.
//!
//! A read's window is the range of offsets at which it can have taken effect. The rule takes these steps:
//!
//! 1. The window starts at the highest position of any operation that was answered before the read began.
//! 2. It ends just before the lowest position of any operation that ran, and began after the read was answered.
//! 3. The key must hold the answer's value at some offset in the window.
//! 4. If the answer names an offset, that offset must lie in the window, and the key must hold the value there.
//! 5. The earliest offset that matches counts as the read's position in step 1 of later reads. Without this step, a
//!    later read could show an older state and go unnoticed.

use std::{cmp::Reverse, ops::Range};

use crate::{
    Finding, Findings, Rule,
    case::Horizon,
    history::{History, Moment},
    pairing::{Open, Pairing},
    values::Timeline,
};

/// The offset of the empty table.
const BEFORE_ALL: i64 = -1;
const UNBOUNDED: i64 = i64::MAX;

struct Read {
    open: Open,
    end: Moment,
    /// On the clock of `end`. `None` if it may have begun in another file.
    begin_ns: Option<i64>,
    window: Range<i64>,
}

pub fn check(pairing: &mut Pairing<'_>, horizon: &Horizon, findings: &mut Findings) {
    let history = pairing.history;
    let read = |open: Open| {
        let begin_ns = history.begin(history.attempts(open.operation)).map(|begin| begin.ns);
        Read { open, end: history.end(open.row), begin_ns, window: BEFORE_ALL..UNBOUNDED }
    };
    let mut reads: Vec<_> = std::mem::take(&mut pairing.windowed).into_iter().map(read).collect();
    if reads.is_empty() {
        return;
    }
    bound_from_below(pairing, &mut reads);
    bound_from_above(pairing, &mut reads);
    let timelines = pairing.values.take_timelines(reads.iter().map(|read| history.row(read.open.row).key));

    for reads in reads.chunk_by(|a, b| a.end.file == b.end.file) {
        // For each answer so far: when it ended, and the highest position of it and all before it.
        let mut shown: Vec<(i64, i64)> = Vec::new();
        for read in reads {
            let earlier = read.begin_ns.map_or(0, |begin_ns| shown.partition_point(|&(end_ns, _)| end_ns < begin_ns));
            let floor = shown[..earlier].last().map_or(BEFORE_ALL, |&(_, position)| position);
            let window = own_start(pairing, read, read.window.start.max(floor))..read.window.end;
            match judge(history, read, window, &timelines[&history.row(read.open.row).key], horizon) {
                Judged::Right(position) => {
                    shown.push((read.end.ns, shown.last().map_or(position, |last| last.1.max(position))))
                }
                Judged::Unchecked => pairing.unchecked_answers += 1,
                Judged::Wrong(finding) => findings.add_for_row(Rule::WrongAnswer, history, *finding),
            }
        }
    }
}

/// Walks down the positions. The first operation that was answered before a read began gives its start.
fn bound_from_below(pairing: &Pairing<'_>, reads: &mut [Read]) {
    let history = pairing.history;
    reads.sort_unstable_by_key(|read| (read.end.file, Reverse(read.begin_ns)));
    let mut waiting = by_file(history, reads);
    for (row, position) in pairing.answers_downwards() {
        let end = history.end(row);
        while let Some(read) = waiting[end.file].next_if(|read| read.begin_ns.is_some_and(|begin_ns| end.ns < begin_ns))
        {
            read.window.start = position;
        }
    }
}

/// Walks up the positions. The first operation that ran and began after a read ended gives its end. Leaves the reads
/// in the order of their answers.
fn bound_from_above(pairing: &Pairing<'_>, reads: &mut [Read]) {
    let history = pairing.history;
    reads.sort_unstable_by_key(|read| (read.end.file, read.end.ns));
    let mut waiting = by_file(history, reads);
    for placed in pairing.placed.iter().filter(|placed| pairing.standing(placed.operation).ran()) {
        let Some(begin) = history.begin(history.attempts(placed.operation)) else { continue };
        while let Some(read) = waiting[begin.file].next_if(|read| read.end.ns < begin.ns) {
            read.window.end = placed.position();
        }
    }
}

fn by_file<'a>(
    history: &History,
    mut reads: &'a mut [Read],
) -> Vec<std::iter::Peekable<std::slice::IterMut<'a, Read>>> {
    let of_file = |file| {
        let count = reads.partition_point(|read| read.end.file == file);
        reads.split_off_mut(..count).unwrap_or_default().iter_mut().peekable()
    };
    (0..history.files()).map(of_file).collect()
}

/// Moves the window's start for the read's own position.
fn own_start(pairing: &Pairing<'_>, read: &Read, start: i64) -> i64 {
    let Some(position) = read.open.position else { return start };
    if pairing.standing(read.open.operation).ran() {
        return start.max(position);
    }
    // The read did not run, so its answer may be as old as its position:
    // 1. Another request of its client runs at `position`, with the same counter or a higher one.
    // 2. The read reaches a replica that lags, but has applied `position`.
    // 3. That replica sees a duplicate, and answers at once from its own state.
    // If that other request began before the read, the window starts at `position`. Otherwise the read may also have
    // been answered before that request ran, so the window starts at `position` or at `start`, whichever is lower.
    let at_position = &pairing.placed[pairing.placed.partition_point(|placed| placed.position() < position)..];
    let other = at_position.first().filter(|placed| pairing.standing(placed.operation).ran());
    let other_begin = other.and_then(|placed| pairing.history.begin(pairing.history.attempts(placed.operation)));
    let was_used = other_begin.is_some_and(|begin| begin.file == read.end.file && Some(begin.ns) < read.begin_ns);
    if was_used { position } else { start.min(position) }
}

enum Judged {
    /// With the position that it counts as.
    Right(i64),
    Unchecked,
    Wrong(Box<Finding>),
}

fn judge(history: &History, read: &Read, window: Range<i64>, timeline: &Timeline, horizon: &Horizon) -> Judged {
    let (row, coverage) = (read.open.row, &horizon.coverage);
    let answer = history.row(row).result().unwrap_or_default();
    let Some(value) = answer.value else { return Judged::Right(BEFORE_ALL) };
    let window = window.start..if horizon.is_closed { window.end.min(coverage.end()) } else { window.end };
    let mut known =
        coverage.stretches.iter().map(|stretch| stretch.start.max(window.start)..stretch.end.min(window.end));
    let Some(matched) = known.find_map(|part| timeline.first(value, part)) else {
        if !window.is_empty() && !coverage.knows_all(window.clone()) {
            return Judged::Unchecked;
        }
        let (expected, observed, last) = (history.show(timeline.at(window.start)), history.show(value), window.end - 1);
        let message =
            format_args!("with {observed}, which the key does not hold at any offset from {} to {last}", window.start);
        let finding = Finding::of_row(history, row, Some(window.start.max(0)), message).showing(expected, &observed);
        return Judged::Wrong(Box::new(Finding { value: Some(value), ..finding }));
    };
    if let Some(claimed) = answer.offset {
        let is_possible = window.contains(&claimed);
        if is_possible && !coverage.knows_all(claimed..claimed + 1) {
            return Judged::Unchecked;
        }
        if !is_possible || timeline.at(claimed) != value {
            let problem = match claimed < window.start {
                true => format!("though it cannot have read before offset {}", window.start),
                false => "where that is not right".to_owned(),
            };
            let message = format!("with {} as of offset {claimed}, {problem}", history.show(value));
            let finding = Finding::of_row(history, row, Some(matched), message);
            return Judged::Wrong(Box::new(
                finding.showing(format_args!("offset {matched}"), format_args!("offset {claimed}")),
            ));
        }
    }
    // It may also have matched earlier, where the log is missing.
    Judged::Right(if coverage.knows_all(window.start..matched + 1) { matched } else { window.start })
}
