use std::{fs, io::Write, ops::Range, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Partition, Writer, compression};
use crate::{Entry, Error, Record};

#[derive(Clone, Debug, PartialEq)]
enum Seen {
    Record(i64, Option<Vec<u8>>),
    Missing(Range<i64>),
}

fn read(folder: &Path) -> Result<Vec<Seen>, Error> {
    let partition = Partition::open(folder)?;
    let mut seen = Vec::new();
    partition.read(partition.span(), &mut |entry| {
        seen.push(match entry {
            Entry::Record(record) => Seen::Record(record.offset, record.value.map(<[u8]>::to_vec)),
            Entry::Missing(offsets) => Seen::Missing(offsets),
        });
    })?;
    partition.damage().cloned().map_or(Ok(seen), Err)
}

/// Three batches of records, with undelivered offsets between them.
fn write_sample(folder: &Path) -> Vec<Seen> {
    let records = [(5, None), (6, Some(vec![])), (9, Some(vec![1; 30])), (10, Some(vec![2])), (12, Some(vec![3; 9]))];
    let mut writer = Writer::create(folder, 5).unwrap();
    for (offset, value) in &records {
        writer.push(Record { offset: *offset, timestamp_ms: 1000 - offset, value: value.as_deref() }).unwrap();
    }
    writer.finish(13).unwrap();
    records.into_iter().map(|(offset, value)| Seen::Record(offset, value)).collect()
}

#[test]
fn undelivered_offsets_are_no_hole_but_skipped_ones_are() {
    let folder = tempfile::tempdir().unwrap();
    let mut expected = write_sample(folder.path());
    assert_eq!(read(folder.path()).unwrap(), expected);

    let mut writer = Writer::create(folder.path(), 13).unwrap();
    writer.skip(15..20).unwrap();
    writer.finish(22).unwrap();
    expected.push(Seen::Missing(15..20));
    assert_eq!(read(folder.path()).unwrap(), expected);
    assert_eq!(Partition::open(folder.path()).unwrap().span(), 5..22);
}

#[test]
fn a_file_cut_anywhere_gives_the_records_before_the_cut() {
    let folder = tempfile::tempdir().unwrap();
    let expected = write_sample(folder.path());
    let path = super::path(folder.path(), 5);
    let bytes = fs::read(&path).unwrap();
    for length in 0..bytes.len() {
        fs::write(&path, &bytes[..length]).unwrap();
        let seen = read(folder.path()).unwrap();
        assert!(expected.starts_with(&seen) && seen.len() < expected.len(), "{length} bytes");
    }
}

#[test]
fn a_compressed_batch_cannot_grow_without_limit() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    (0..129).for_each(|_| encoder.write_all(&vec![0; 1 << 20]).unwrap());
    let defect = compression::decompress(4, &encoder.finish().unwrap(), &mut Vec::new()).err();
    assert_eq!(defect, Some("the batch decompresses to over 128 MiB"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn a_changed_byte_never_changes_a_record_unnoticed(index: prop::sample::Index, flip in 1..=255u8) {
        let folder = tempfile::tempdir().unwrap();
        let expected = write_sample(folder.path());
        let path = super::path(folder.path(), 5);
        let mut bytes = fs::read(&path).unwrap();
        *index.get_mut(&mut bytes) ^= flip;
        fs::write(&path, bytes).unwrap();
        if let Ok(seen) = read(folder.path()) {
            let noticed = seen.iter().any(|seen| matches!(seen, Seen::Missing(_)))
                || Partition::open(folder.path()).unwrap().cut().is_some();
            prop_assert!(noticed || seen == expected, "{:?}", seen);
        }
    }
}
