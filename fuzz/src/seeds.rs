//! The first inputs of each target, mostly made from the checker's samples.

use std::{
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use kafkatable::{Op, Request, snapshot, wire::SnapshotPart};
use kafkatable_kafka::{
    Entry,
    segment::{HEADER_BYTES, Partition},
};
use prost::Message;

use crate::{batches, pieces, requests};

/// Writes the seeds to the folder that `FUZZ_SEEDS` names, if any. libFuzzer reads its corpus afterwards.
pub fn plant(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(folder) = env::var_os("FUZZ_SEEDS") else { return };
    for (number, seed) in seeds().into_iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
    }
}

fn sample(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../checker/tests/samples").join(path)
}

/// Apache Kafka's own files, with every compression and with transactions.
fn segment_files() -> Vec<Vec<u8>> {
    let partition = Partition::open(&sample("kafka-formats/log/group7operations-0")).unwrap();
    partition.files().iter().map(|path| fs::read(path).unwrap()).collect()
}

pub fn segments() -> Vec<Vec<u8>> {
    let files = segment_files();
    let mut seeds: Vec<_> = files.iter().flat_map(|file| batches::split(file)).map(batches::open_ended).collect();
    seeds.push(bomb(&seeds[0]));
    seeds.extend(files.windows(2).map(pieces::join));
    seeds.extend(files);
    seeds
}

/// `batch` with a zstd body that is just over the limit when decompressed.
fn bomb(batch: &[u8]) -> Vec<u8> {
    const CODEC_AT: usize = 22;
    let mut bomb = batch[..HEADER_BYTES].to_vec();
    bomb[CODEC_AT] = 4;
    zstd::stream::copy_encode(io::repeat(0).take(129 << 20), &mut bomb, 1).unwrap();
    bomb
}

pub fn broker() -> Vec<Vec<u8>> {
    let files = segment_files();
    let batch = batches::split(&files[0]).min_by_key(|batch| batch.len()).unwrap();
    requests::conversations(batch).iter().map(|requests| pieces::join(requests)).collect()
}

pub fn thresholds() -> Vec<Vec<u8>> {
    ["p99<20ms", "INC.p99.9 <= 0.5s", "get.p999<9µs", "max<1us", "mean>2ns", "rate>=5000/s", "errors<1", "errors<0.1%"]
        .map(Vec::from)
        .into()
}

pub fn snapshots() -> Vec<Vec<u8>> {
    let seal = snapshot::Seal { anchor: Some(snapshot::Anchor::of(3, b"record")), every: 2, abridged: false };
    let header = snapshot::Header { replica: "r1".into(), offset: 4, ordering_offset: 1, seal: Some(seal) };
    let mut writer = snapshot::Writer::new(&header);
    writer.key("k", 7);
    writer.client("c", 2);
    let fingerprint = snapshot::Fingerprint::of("k", Op::Inc(7));
    writer.last_request("c", &snapshot::LastRequest { fingerprint, answer: Default::default() });
    let sealed = writer.finish();

    let count = sealed.chunks(20).count() as u32;
    let part = |(index, data): (u32, &[u8])| {
        SnapshotPart { id: 1, operations_offset: 4, index, count, checksum: 1, data: data.to_vec().into() }
            .encode_to_vec()
    };
    let parts: Vec<_> = (0..).zip(sealed.chunks(20)).map(part).collect();
    let mut seeds = vec![pieces::join(&parts), sealed, snapshot::initial()];
    seeds.extend([Op::Get, Op::Inc(-3)].map(|op| Request { client: "c", counter: 1, key: "k", op }.to_record()));

    let java = Partition::open(&sample("java-clean/log/group1snapshot-0")).unwrap();
    let mut keep = |entry: Entry<'_>| {
        if let Entry::Record(record) = entry {
            seeds.push(record.bytes().to_vec());
        }
    };
    java.read(java.span(), &mut keep).unwrap();
    seeds
}

pub fn history() -> Vec<Vec<u8>> {
    let history = fs::read_to_string(sample("java-crash/history.csv")).unwrap();
    let start: String = history.split_inclusive('\n').take(6).collect();
    let saved = format!("\u{feff}a title\r\n{}", start.replace(',', ";").replace('\n', "\r\n"));
    vec![start.replace(',', "\t").into(), start.into(), saved.into()]
}
