//! A model of librdkafka's producers: what becomes of a replica's writes.

use bytes::Bytes;
use kafkatable_log::{Append, Error, Topic, Topics};
use kafkatable_machine::{Input, Snapshot};
use rand::RngExt;

use crate::{
    FaultKind,
    world::{Author, ProcessId, Sim, World, replica_name},
};

/// How long a write is tried.
const WRITE_LIMIT_MS: u64 = 5000;

pub async fn append_batch(sim: Sim, id: ProcessId, batch: Vec<Bytes>) {
    let result = write(&sim, id, Topic::Operations, batch, Author::Foreign).await.map(drop);
    let record_max_bytes = sim.world().setup.record_max_bytes;
    sim.step(id, Input::Appended { result, record_max_bytes }).await;
}

pub async fn append_entries(sim: Sim, id: ProcessId, records: Vec<Bytes>) {
    let result = write(&sim, id, Topic::Ordering, records, Author::Foreign).await;
    sim.step(id, Input::Entries(result)).await;
}

pub async fn find_entries(sim: Sim, id: ProcessId, from: i64) {
    let replica = sim.world().processes[id.0].replica;
    let result = match sim.within(WRITE_LIMIT_MS, |world| !world.is_cut_from_kafka(replica)).await {
        true => sim.with(|world| {
            kafkatable_machine::find_entries(
                &mut world.store.log(world.topics_of(replica)),
                &replica_name(replica),
                from,
            )
        }),
        false => Err(Error::request("read", "ordering", "no broker answers")),
    };
    sim.travel().await;
    sim.step(id, Input::Entries(result)).await;
}

/// `era` is that of the state in the snapshot.
pub async fn publish(sim: Sim, id: ProcessId, snapshot: Snapshot, era: usize) {
    let (replica, offset) = (sim.world().processes[id.0].replica, snapshot.header.offset);
    let (topics, record_max_bytes) = sim.with(|world| (world.topics_of(replica).clone(), world.setup.record_max_bytes));
    let mut records = Records { topics: &topics, record_max_bytes, all: Vec::new() };
    let (bytes, mut result) = snapshot.publish(&topics, &mut records);
    for (topic, record) in records.all {
        if result.is_ok() {
            result = write(&sim, id, topic, vec![record], Author::Replica { era }).await.map(drop);
        }
    }
    if result.is_ok() {
        let mut world = sim.world();
        world.published[replica] += 1;
        world.note(format_args!("{} has published the snapshot of offset {offset}", replica_name(replica)));
    }
    sim.step(id, Input::Published { result, bytes }).await;
}

/// Collects a snapshot's records, so that they can be written one at a time.
struct Records<'a> {
    topics: &'a Topics,
    record_max_bytes: usize,
    all: Vec<(Topic, Bytes)>,
}

impl Append for Records<'_> {
    fn record_max_bytes(&mut self, _: &str) -> Result<usize, Error> {
        Ok(self.record_max_bytes)
    }

    fn append(&mut self, topic: &str, record: &[u8]) -> Result<Option<i64>, Error> {
        let topic = Topic::ALL.into_iter().find(|&known| self.topics.name(known) == topic);
        self.all.push((topic.expect("a topic of this shard"), Bytes::copy_from_slice(record)));
        Ok(None)
    }
}

async fn write(sim: &Sim, id: ProcessId, topic: Topic, records: Vec<Bytes>, author: Author) -> Result<Vec<i64>, Error> {
    let (replica, record_max_bytes) = sim.with(|world| (world.processes[id.0].replica, world.setup.record_max_bytes));
    // A call's message is held to the limit, and its record has a tag and a length more.
    assert!(records.iter().all(|record| record.len() <= record_max_bytes + 4), "a record is too long for its topic");
    let fail = |reason: &str| {
        sim.world().note(format_args!("{} fails to write to {topic:?}: {reason}", replica_name(replica)));
        Err(Error::request("write to", &format!("{topic:?}"), reason))
    };
    let suffers = |kind, chance| sim.world().suffers(replica, kind, chance);

    sim.unpaused(id).await;
    if suffers(FaultKind::SlowAppends, 0.8) || (topic != Topic::Operations && suffers(FaultKind::SlowSnapshots, 1.0)) {
        sim.delay(100..=4500).await;
    }
    let can_write = |world: &World| !world.is_cut_from_kafka(replica) && !world.processes[id.0].is_producer_stuck;
    if !sim.within(WRITE_LIMIT_MS, can_write).await {
        // A producer leaves a deposed leader by itself, after a time-out or two.
        sim.with(|world| world.processes[id.0].is_producer_stuck &= world.random.random_bool(0.5));
        return fail("it timed out");
    }
    sim.travel().await;

    let reason = if suffers(FaultKind::LostAppends, 0.6) {
        "it was lost"
    } else if suffers(FaultKind::LostAcks, 0.6) {
        let count = sim.world().random.random_range(1..=records.len());
        land(&mut sim.world(), replica, topic, &records[..count], author);
        "its acknowledgement was lost"
    } else if suffers(FaultKind::LateAppends, 0.6) {
        let sim = sim.clone();
        tokio::spawn(async move {
            sim.delay(100..=15_000).await;
            land(&mut sim.world(), replica, topic, &records, author);
        });
        "it is still on its way"
    } else {
        if suffers(FaultKind::RepeatedAppends, 0.6) {
            land(&mut sim.world(), replica, topic, &records, author);
        }
        let offsets = land(&mut sim.world(), replica, topic, &records, author);
        sim.travel().await;
        return offsets.map_or_else(|| fail("the topic does not exist"), Ok);
    };
    sim.delay(1..=WRITE_LIMIT_MS).await;
    fail(reason)
}

/// `None` if the topic does not exist.
fn land(world: &mut World, replica: usize, topic: Topic, records: &[Bytes], author: Author) -> Option<Vec<i64>> {
    let shard = world.setup.shard_of(replica);
    // A snapshot of the old table in the topics of a restored one makes replicas refuse to start, as it should.
    if matches!(author, Author::Replica { era } if era < world.era()) && world.damaged.is_none() {
        world.damaged = world.last_restored.clone();
    }
    records.iter().map(|record| world.write(shard, topic, Some(record.clone()), author)).collect()
}
