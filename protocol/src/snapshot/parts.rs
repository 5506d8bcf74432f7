//! Cuts a large snapshot into records, and puts them together again.

use std::collections::VecDeque;

use bytes::Bytes;
use prost::Message;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::wire::SnapshotPart;

/// The largest snapshot that goes in one record. Kafka's default limit is about 1,000,000 bytes.
pub const RECORD_MAX_BYTES: usize = 900_000;
/// Room for all fields of a part but its data.
const PART_OVERHEAD_BYTES: usize = 1000;

/// How many snapshots may be unfinished at once. Each replica writes one at a time; the rest are of killed ones.
const UNFINISHED_MAX: usize = 16;

/// The records of the parts topic for the snapshot of `offset`.
pub fn split(snapshot: Bytes, offset: i64) -> impl Iterator<Item = Vec<u8>> {
    split_within(snapshot, offset, RECORD_MAX_BYTES)
}

/// The same for a topic that may take no record of more than `record_max_bytes`.
pub fn split_within(snapshot: Bytes, offset: i64, record_max_bytes: usize) -> impl Iterator<Item = Vec<u8>> {
    split_by(snapshot, offset, record_max_bytes.min(RECORD_MAX_BYTES).saturating_sub(PART_OVERHEAD_BYTES).max(1))
}

/// The same in no more than `count` parts, however large that makes them.
pub fn split_into_at_most(snapshot: Bytes, offset: i64, count: usize) -> impl Iterator<Item = Vec<u8>> {
    let data_bytes = snapshot.len().div_ceil(count.max(1)).max(RECORD_MAX_BYTES - PART_OVERHEAD_BYTES);
    split_by(snapshot, offset, data_bytes)
}

fn split_by(snapshot: Bytes, offset: i64, data_bytes: usize) -> impl Iterator<Item = Vec<u8>> {
    // Two snapshots get the same id only if their parts are the same too.
    let id = xxh3_64_with_seed(&snapshot, data_bytes as u64);
    let count = snapshot.len().div_ceil(data_bytes);
    (0..count).map(move |index| {
        let start = index * data_bytes;
        let data = snapshot.slice(start..snapshot.len().min(start + data_bytes));
        let (index, count, checksum) = (index as u32, count as u32, xxh3_64(&data));
        SnapshotPart { id, operations_offset: offset, index, count, checksum, data }.encode_to_vec()
    })
}

/// What one more record of the parts topic amounts to.
#[derive(Debug, PartialEq, Eq)]
pub enum Assembled {
    /// It completes a snapshot, whose first part is the record at `first`.
    Whole {
        first: i64,
        bytes: Vec<u8>,
    },
    /// A part of a snapshot that is not whole yet, and may never be.
    Partial,
    Damaged,
}

/// Collects parts. Those of several snapshots may be interleaved, and a part may be repeated.
#[derive(Default)]
pub struct Assembler {
    unfinished: VecDeque<Unfinished>,
}

struct Unfinished {
    id: u64,
    first: i64,
    next_index: u32,
    bytes: Vec<u8>,
}

impl Assembler {
    /// Takes the record at `position` of the parts topic.
    pub fn push(&mut self, position: i64, record: &[u8]) -> Assembled {
        let part = match SnapshotPart::decode(record) {
            Ok(part) if part.index < part.count && xxh3_64(&part.data) == part.checksum => part,
            _ => return Assembled::Damaged,
        };
        let known = self.unfinished.iter().position(|snapshot| snapshot.id == part.id);
        let mut snapshot = match known.and_then(|place| self.unfinished.remove(place)) {
            Some(snapshot) => snapshot,
            None if part.index == 0 => Unfinished { id: part.id, first: position, next_index: 0, bytes: Vec::new() },
            None => return Assembled::Partial,
        };
        if part.index == snapshot.next_index {
            snapshot.bytes.extend_from_slice(&part.data);
            snapshot.next_index += 1;
        }
        if snapshot.next_index == part.count {
            return Assembled::Whole { first: snapshot.first, bytes: snapshot.bytes };
        }
        self.unfinished.truncate(UNFINISHED_MAX - 1);
        self.unfinished.push_front(snapshot);
        Assembled::Partial
    }

    /// Where the snapshots begin whose first part was seen and whose last was not.
    pub fn unfinished(&self) -> impl Iterator<Item = i64> {
        self.unfinished.iter().map(|snapshot| snapshot.first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(fill: u8) -> (Vec<u8>, Vec<Vec<u8>>) {
        let bytes = vec![fill; 2 * (RECORD_MAX_BYTES - PART_OVERHEAD_BYTES) + 1];
        (bytes.clone(), split(bytes.into(), 100).collect())
    }

    fn assemble(records: &[&Vec<u8>]) -> Vec<(i64, Vec<u8>)> {
        let mut assembler = Assembler::default();
        let whole = (0..).zip(records).filter_map(|(position, record)| match assembler.push(position, record) {
            Assembled::Whole { first, bytes } => Some((first, bytes)),
            _ => None,
        });
        whole.collect()
    }

    #[test]
    fn interleaved_and_repeated_parts_come_together() {
        let ((one, a), (two, b)) = (parts(1), parts(2));
        assert!(a.iter().all(|record| record.len() <= RECORD_MAX_BYTES));
        assert!(assemble(&[&a[0], &b[0], &a[1], &a[1], &b[1], &b[2], &a[2]]) == [(1, two), (0, one)]);
    }

    #[test]
    fn a_missing_or_damaged_part_leaves_nothing() {
        let (_, a) = parts(1);
        let mut damaged = a[1].clone();
        damaged[5000] ^= 1;
        assert!(assemble(&[&a[0], &a[2]]).is_empty());
        assert!(assemble(&[&a[1], &a[2]]).is_empty());
        assert!(assemble(&[&a[0], &damaged, &a[2]]).is_empty());
    }
}
