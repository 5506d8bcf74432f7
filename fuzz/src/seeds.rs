//! The first inputs of each target, mostly made from the checker's samples.

use std::{
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use kafkatable_log::{
    Entry,
    segment::{HEADER_BYTES, Partition},
};
use kafkatable_protocol::{Op, Request, Value, snapshot, wire::SnapshotPart};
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
    [
        "p99<20ms",
        "INC.p99.9 <= 0.5s",
        "get.p999<9µs",
        "max<1us",
        "mean>2ns",
        "rate>=5000/s",
        "errors<1",
        "errors<0.1%",
        "set.p50<3us",
        "lookup.max<=4us",
        "remove.mean<1ms",
    ]
    .map(Vec::from)
    .into()
}

fn sealed_snapshot(keys: &[(&str, Value<&str>)], last: Op<&str>) -> Vec<u8> {
    let seal = snapshot::Seal { anchor: Some(snapshot::Anchor::of(3, b"record")), every: 2, abridged: false };
    let header = snapshot::Header { replica: "r1".into(), offset: 4, ordering_offset: 1, seal: Some(seal) };
    let mut writer = snapshot::Writer::new(&header);
    keys.iter().for_each(|&(key, value)| writer.key(key, value));
    writer.client("c", 2);
    let fingerprint = snapshot::Fingerprint::of("k", last);
    writer.last_request("c", &snapshot::LastRequest { fingerprint, answer: Default::default(), amount: last.amount() });
    writer.finish()
}

pub fn snapshots() -> Vec<Vec<u8>> {
    let sealed = sealed_snapshot(&[("k", Value::Count(7))], Op::Inc(7));
    let strings = sealed_snapshot(&[("k", Value::Text("größe")), ("", Value::Text(""))], Op::Set("größe"));

    let count = sealed.chunks(20).count() as u32;
    let part = |(index, data): (u32, &[u8])| {
        SnapshotPart { id: 1, operations_offset: 4, index, count, checksum: 1, data: data.to_vec().into() }
            .encode_to_vec()
    };
    let parts: Vec<_> = (0..).zip(sealed.chunks(20)).map(part).collect();
    let mut seeds = vec![pieces::join(&parts), sealed, strings, snapshot::initial()];
    let ops = [Op::Get, Op::Inc(-3), Op::Set("v"), Op::Set(""), Op::Lookup, Op::Remove];
    seeds.extend(ops.map(|op| Request { client: "c", counter: 1, key: "k", op }.to_record()));

    let java = Partition::open(&sample("java-clean/log/group1snapshot-0")).unwrap();
    let mut keep = |entry: Entry<'_>| {
        if let Entry::Record(record) = entry {
            seeds.push(record.bytes().to_vec());
        }
    };
    java.read(java.span(), &mut keep).unwrap();
    seeds
}

const STRING_HISTORY: &str = "\
client,counter,op,key,amount,replica,start_ns,end_ns,status,value,outcome,offset,planned_ns
c,1,set,k,,s1r1,1,2,OK,\"a,\"\"b\"\"\nc\",APPLIED,0,
c,2,lookup,k,,s1r2,3,4,OK,\"a,\"\"b\"\"\nc\",FOUND,1,3
c,3,set,k,,s1r1,5,,UNAVAILABLE,,,,
c,4,lookup,k,,s1r1,6,7,OK,,FOUND,3,
c,5,remove,k,,s1r1,8,9,OK,,APPLIED,4,
c,6,lookup,k,,s1r1,10,11,OK,,NOT_FOUND,5,
c,7,remove,k,,s1r1,12,13,OK,,NOT_FOUND,6,
";

pub fn history() -> Vec<Vec<u8>> {
    let history = fs::read_to_string(sample("java-crash/history.csv")).unwrap();
    let start: String = history.split_inclusive('\n').take(6).collect();
    let saved = format!("\u{feff}a title\r\n{}", start.replace(',', ";").replace('\n', "\r\n"));
    vec![start.replace(',', "\t").into(), start.into(), saved.into(), STRING_HISTORY.into()]
}
