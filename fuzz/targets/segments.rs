//! A partition's folder, with a segment file for each piece of the input.

#![no_main]

use std::{fs, ops::Range};

use kafkatable_fuzz::{Capped, batches, pieces, seeds};
use kafkatable_log::{
    Entry,
    segment::{self, Partition},
};

/// A batch may decompress to 128 MiB, in a buffer that grows by doubling.
#[global_allocator]
static HEAP: Capped = Capped::mib(288);

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds::segments), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    for piece in pieces::split(input).take(4) {
        let mut bytes = piece.to_vec();
        batches::repair(&mut bytes);
        // Only the low bytes of the first offset, so that a name can also disagree with its file.
        let first = bytes.get(6..8).map_or(0, |low| u16::from_be_bytes([low[0], low[1]]));
        fs::write(segment::path(folder.path(), first.into()), bytes).unwrap();
    }
    let partition = Partition::open(folder.path()).expect("damage is noted, and is no failure to open");
    assert!(partition.cut().is_none() || !partition.warnings().is_empty());
    let span = partition.span();
    assert!(span.start <= span.end);
    if let Some(all) = read(&partition, span.clone()) {
        let middle = span.start.midpoint(span.end);
        let halves = [span.start..middle, middle..span.end].map(|half| read(&partition, half).unwrap());
        assert_eq!(halves[0] + halves[1], all, "the halves have the records of the whole");
    }
}

/// Counts the records, and checks that entries rise and stay within `offsets`.
fn read(partition: &Partition, offsets: Range<i64>) -> Option<usize> {
    let (mut next, mut records) = (offsets.start, 0);
    let result = partition.read(offsets.clone(), &mut |entry| {
        records += usize::from(matches!(entry, Entry::Record(_)));
        let covered = match entry {
            Entry::Record(record) => record.offset..record.offset + 1,
            Entry::Missing(missing) => missing,
        };
        assert!(
            next <= covered.start && !covered.is_empty() && covered.end <= offsets.end,
            "{covered:?} in {offsets:?}"
        );
        next = covered.end;
    });
    result.ok().map(|()| records)
}
