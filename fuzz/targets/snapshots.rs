//! Each piece of the input as a record: of the parts topic, of the snapshot topic, and of the operations topic.

#![no_main]

use kafkatable_fuzz::{Capped, pieces, seeds};
use kafkatable_protocol::{
    Kind, Request,
    snapshot::{Assembled, Assembler, Entry, Header, View, Writer},
    wire::SnapshotPart,
};
use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

#[global_allocator]
static HEAP: Capped = Capped::mib(16);

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds::snapshots), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let mut assembler = Assembler::default();
    for (position, record) in (0..).zip(pieces::split(input)) {
        if let Assembled::Whole { first, bytes } = assembler.push(position, &repaired_part(record)) {
            assert!(first <= position && bytes.len() <= input.len());
            view(&bytes);
        }
        assert!(assembler.unfinished().count() <= 16);
        view(record);
        view(&resealed(record));
        for kind in Kind::ALL {
            let Some(request) = Request::from_record(kind, record) else { continue };
            let written = request.to_record();
            for read_as in Kind::ALL {
                assert_eq!(Request::from_record(read_as, &written), (read_as == kind).then_some(request));
            }
        }
    }
}

/// A checksum of 0 is left wrong.
fn repaired_part(record: &[u8]) -> Vec<u8> {
    match SnapshotPart::decode(record) {
        Ok(part) if part.checksum != 0 => SnapshotPart { checksum: xxh3_64(&part.data), ..part }.encode_to_vec(),
        _ => record.to_vec(),
    }
}

/// A sealed snapshot ends with a tag and the checksum of all before that tag.
fn resealed(snapshot: &[u8]) -> Vec<u8> {
    let Some((body, [tag, ..])) = snapshot.split_last_chunk::<9>() else { return Vec::new() };
    [body, &[*tag], &xxh3_64(body).to_le_bytes()].concat()
}

fn view(snapshot: &[u8]) {
    let Ok(view) = View::parse(snapshot) else { return };
    // Readers size their maps by these counts.
    assert!(view.keys + view.clients <= snapshot.len() / 2);
    let Ok(entries) = view.entries().collect::<Result<Vec<_>, _>>() else { return };
    assert_eq!(entries.iter().filter(|entry| matches!(entry, Entry::Key(..))).count(), view.keys);
    assert_eq!(entries.iter().filter(|entry| matches!(entry, Entry::Client(..))).count(), view.clients);
    keys_read_back(entries);
}

fn keys_read_back(mut entries: Vec<Entry<'_>>) {
    entries.retain(|entry| matches!(entry, Entry::Key(..)));
    let mut writer = Writer::new(&Header { replica: "r1".into(), ..Header::default() });
    for entry in &entries {
        if let &Entry::Key(key, value) = entry {
            writer.key(key, value);
        }
    }
    let written = writer.finish();
    assert_eq!(View::parse(&written).unwrap().entries().collect::<Result<Vec<_>, _>>().unwrap(), entries);
}
