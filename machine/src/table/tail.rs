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

#[derive(Default)]
pub struct Tail {
    last: Option<Anchor>,
    /// Where stretches start, oldest first.
    starts: VecDeque<Start>,
    hash: u64,
    bytes: u64,
}

/// A record's offset, and the tail's running totals just before it.
struct Start {
    offset: i64,
    hash: u64,
    bytes: u64,
}

impl Tail {
    /// The tail that a snapshot states.
    pub fn stated(last: Anchor, stretches: &[Stretch]) -> Self {
        let all = stretches.iter().copied().chain([Stretch::of(last)]);
        let starts = all.map(|stretch| Start { offset: stretch.start, hash: stretch.hash.wrapping_neg(), bytes: 0 });
        Self { last: Some(last), starts: starts.collect(), hash: 0, bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, offset: i64, record: &[u8]) {
        let is_too_long = |start: &Start| self.bytes - start.bytes > BYTES_MAX;
        while self.starts.len() >= RECORDS_MAX || self.starts.front().is_some_and(is_too_long) {
            self.starts.pop_front();
        }
        self.starts.push_back(Start { offset, hash: self.hash, bytes: self.bytes });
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
        self.starts.iter().find(|start| start.offset >= first_available).map(|start| self.since(start))
    }

    /// For a snapshot, the longest first.
    pub fn to_state(&self) -> Vec<Stretch> {
        let starts =
            STATED_RECORDS.iter().filter_map(|&records| self.starts.get(self.starts.len().saturating_sub(records)));
        let mut stretches: Vec<_> = starts.map(|start| self.since(start)).collect();
        stretches.dedup();
        stretches
    }

    fn since(&self, start: &Start) -> Stretch {
        Stretch { start: start.offset, hash: self.hash.wrapping_sub(start.hash) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail_of(records: &[&str]) -> Tail {
        let mut tail = Tail::default();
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
    fn a_tail_goes_on_from_a_snapshot_as_if_it_had_seen_the_records() {
        let mut whole = tail_of(&["a"; 2000]);
        let mut loaded = Tail::stated(whole.last().unwrap(), &whole.to_state());
        [&mut whole, &mut loaded].into_iter().for_each(|tail| tail.push(2000, b"b"));
        assert_eq!(whole.longest_from(0).unwrap().start, 977);
        assert_eq!(loaded.longest_from(977), whole.longest_from(2000 - 128));
    }
}
