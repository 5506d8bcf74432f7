//! Hashes of the last records that were applied, by which the log is later recognised as the same one.
//!
//! The very last record is not enough. When Kafka loses the end of a log, clients retry, and the same request can
//! land on the same offset again after different ones.

use std::collections::VecDeque;

use kafkatable_protocol::snapshot::{Anchor, Stretch};

/// So much is read again after each disturbance.
const RECORDS_MAX: usize = 1024;
const BYTES_MAX: u64 = 4 << 20;
/// A snapshot states stretches of these lengths, so that some are left to check after a trim.
const STATED_RECORDS: [usize; 4] = [RECORDS_MAX, 128, 16, 2];

pub struct Tail {
    last: Option<Anchor>,
    /// The offset that follows the last record, or the snapshot that the tail began with.
    gap_start: i64,
    /// Where stretches start, oldest first.
    starts: VecDeque<Start>,
    hash: u64,
    bytes: u64,
}

/// A record, and the tail's running totals just before it.
struct Start {
    offset: i64,
    /// The offset that follows the record before. A stretch from here also says that those in between have none.
    gap_start: i64,
    hash: u64,
    bytes: u64,
}

impl Tail {
    /// The tail of a state before offset 0.
    pub fn at_beginning() -> Self {
        Self::stated(-1, None, &[Stretch::empty(0)])
    }

    /// The tail that the snapshot of `offset` states. Another implementation's states none.
    pub fn stated(offset: i64, last: Option<Anchor>, stretches: &[Stretch]) -> Self {
        let all = stretches.iter().copied().chain(last.map(Stretch::of));
        let starts = all.map(|stretch| Start {
            offset: stretch.start,
            gap_start: stretch.start,
            hash: stretch.hash.wrapping_neg(),
            bytes: 0,
        });
        Self {
            last,
            gap_start: last.map_or(offset, |last| last.offset) + 1,
            starts: starts.collect(),
            hash: 0,
            bytes: 0,
        }
    }

    #[inline]
    pub fn push(&mut self, offset: i64, record: &[u8]) {
        let is_too_long = |start: &Start| self.bytes - start.bytes > BYTES_MAX;
        while self.starts.len() >= RECORDS_MAX || self.starts.front().is_some_and(is_too_long) {
            self.starts.pop_front();
        }
        let gap_start = std::mem::replace(&mut self.gap_start, offset + 1);
        self.starts.push_back(Start { offset, gap_start, hash: self.hash, bytes: self.bytes });
        let anchor = Anchor::of(offset, record);
        self.hash = self.hash.wrapping_add(Stretch::of(anchor).hash);
        self.bytes += record.len() as u64;
        self.last = Some(anchor);
    }

    pub fn last(&self) -> Option<Anchor> {
        self.last
    }

    /// The longest stretch up to the last record that a log which starts at `first_available` can still show.
    pub fn longest_from(&self, first_available: i64) -> Option<Stretch> {
        self.starts.iter().find_map(|start| {
            let from = start.gap_start.max(first_available).min(start.offset);
            self.since(start, from).available_from(first_available, self.last)
        })
    }

    /// For a snapshot, the longest first.
    pub fn to_state(&self) -> Vec<Stretch> {
        let starts =
            STATED_RECORDS.iter().filter_map(|&records| self.starts.get(self.starts.len().saturating_sub(records)));
        // A trim may end in a gap. Only of the last record's stretch can a reader tell that it has lost no record by that.
        let last = self.starts.back().map(|start| self.since(start, start.gap_start));
        let mut stretches: Vec<_> = starts.map(|start| self.since(start, start.offset)).chain(last).collect();
        stretches.dedup();
        // The anchor says as much.
        stretches.retain(|&stretch| Some(stretch) != self.last.map(Stretch::of));
        stretches
    }

    fn since(&self, start: &Start, from: i64) -> Stretch {
        Stretch { start: from, hash: self.hash.wrapping_sub(start.hash) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail_of(records: &[&str]) -> Tail {
        let mut tail = Tail::at_beginning();
        (0..).zip(records).for_each(|(offset, record)| tail.push(offset, record.as_bytes()));
        tail
    }

    #[test]
    fn logs_that_end_alike_differ_if_an_earlier_record_was_changed_or_moved() {
        let [first, changed, moved] = [["a", "b", "z"], ["c", "b", "z"], ["b", "a", "z"]].map(|log| tail_of(&log));
        assert_ne!(first.longest_from(0), changed.longest_from(0));
        assert_ne!(first.longest_from(0), moved.longest_from(0));
        assert_eq!(first.longest_from(1), changed.longest_from(1));
    }

    #[test]
    fn the_empty_offsets_before_the_last_record_count_for_as_long_as_the_log_has_them() {
        let mut tail = tail_of(&["a", "b", "c"]);
        tail.push(9, b"d");
        for tail in [Tail::stated(9, tail.last(), &tail.to_state()), tail] {
            let starts = [3, 5, 9, 10].map(|first| tail.longest_from(first).map(|stretch| stretch.start));
            assert_eq!(starts, [Some(3), Some(5), Some(9), None]);
        }
    }

    #[test]
    fn a_trim_that_ends_in_a_gap_leaves_the_records_after_it_to_check() {
        let mut tail = tail_of(&["a", "b", "c"]);
        [9, 10].into_iter().for_each(|offset| tail.push(offset, b"d"));
        let tails = [Tail::stated(10, tail.last(), &tail.to_state()), tail];
        assert_eq!(tails.map(|tail| tail.longest_from(5).unwrap().start), [9, 5]);
    }

    #[test]
    fn after_a_foreign_snapshot_a_tail_reaches_back_to_its_offset() {
        let mut tail = Tail::stated(20, None, &[]);
        assert_eq!(tail.longest_from(0), None);
        tail.push(25, b"a");
        assert_eq!(tail.longest_from(0).unwrap().start, 21);
    }

    #[test]
    fn a_tail_goes_on_from_a_snapshot_as_if_it_had_seen_the_records() {
        let mut whole = tail_of(&["a"; 2000]);
        let mut loaded = Tail::stated(1999, whole.last(), &whole.to_state());
        [&mut whole, &mut loaded].into_iter().for_each(|tail| tail.push(2000, b"b"));
        assert_eq!(whole.longest_from(0).unwrap().start, 977);
        assert_eq!(loaded.longest_from(977), whole.longest_from(2000 - 128));
    }

    #[test]
    fn a_tail_of_large_records_reaches_back_four_mebibytes_before_the_last() {
        let (mebibyte, more) = ("x".repeat(1 << 20), "x".repeat((1 << 20) + 1));
        assert_eq!([mebibyte, more].map(|record| tail_of(&[&*record; 10]).longest_from(0).unwrap().start), [5, 6]);
    }
}
