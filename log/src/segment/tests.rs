use std::{fs, io::Write, ops::Range, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Batch, HEADER_BYTES, Partition, Writer, batch::Builder, compression};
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
fn undelivered_offsets_are_no_hole_but_those_between_files_are() {
    let folder = tempfile::tempdir().unwrap();
    let mut expected = write_sample(folder.path());
    assert_eq!(read(folder.path()).unwrap(), expected);

    Writer::create(folder.path(), 13).unwrap().finish(15).unwrap();
    Writer::create(folder.path(), 20).unwrap().finish(22).unwrap();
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

#[test]
fn a_snappy_block_gets_no_more_room_than_it_could_fill() {
    let mut out = Vec::new();
    let claims_100_mib = b"\x80\x80\x80\x32\x00a";
    assert_eq!(compression::decompress(2, claims_100_mib, &mut out).err(), Some("the batch does not decompress"));
    assert_eq!(out.capacity(), 0);

    let zeros = vec![0; 1 << 20];
    let densest = snap::raw::Encoder::new().compress_vec(&zeros).unwrap();
    assert!(compression::decompress(2, &densest, &mut out) == Ok(&zeros));
}

#[test]
fn a_batch_must_hold_as_many_records_as_it_says() {
    let read_as = |count: i32| {
        let mut builder = Builder::default();
        (0..2).for_each(|offset| builder.push(0, None, Record { offset, timestamp_ms: 0, value: None }));
        let mut bytes = builder.take(0);
        bytes[HEADER_BYTES - 4..HEADER_BYTES].copy_from_slice(&count.to_be_bytes());
        let checksum = crc_fast::crc32_iscsi(&bytes[21..]);
        bytes[17..21].copy_from_slice(&checksum.to_be_bytes());
        Batch::parse(&bytes)?.records(&mut Vec::new(), |_, _| {})
    };
    assert_eq!(read_as(2), Ok(()));
    assert_eq!(read_as(i32::MAX), Err("a record does not parse"));
    for count in [-1, 0, 1] {
        assert_eq!(read_as(count), Err("the batch holds more than its count of records"), "{count}");
    }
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
