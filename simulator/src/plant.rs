//! What others do to a shard's topics behind the replicas' backs. Each function returns whether it did anything.

use std::num::NonZeroU32;

use bytes::Bytes;
use kafkatable::{
    Kind, Op, Request, Shard,
    snapshot::{Header, View},
    wire::SnapshotOrdering,
};
use kafkatable_log::{
    Topic,
    trust::{self, Trust},
};
use kafkatable_machine::{Detail, Snapshot, Table};
use prost::Message;
use rand::RngExt;

use crate::{
    scenario::pick,
    world::{Author, World},
};

const JAVA: &str = "java";

/// A write that no other record equals, by a client that is in no history.
fn foreign_write(world: &mut World, shard: Shard, counter: i64) -> Bytes {
    let (key, amount) = (shard.own_key(&format!("k1{}", counter % 3)), world.random.random_range(1..1_000_000));
    let (client, value) = (format!("foreign{}", world.era()), amount.to_string());
    let op = if world.setup.shape.kind == Kind::Counters { Op::Inc(amount) } else { Op::Set(&*value) };
    Request { client: &client, counter: counter as i32, key: &key, op }.to_record().into()
}

pub fn foreign_writes(world: &mut World, shard: Shard, count: u64) -> bool {
    (0..count).all(|_| {
        let Some(end) = world.operations(shard).map(|log| log.end()) else { return false };
        let record = foreign_write(world, shard, end);
        world.write(shard, Topic::Operations, Some(record), Author::Foreign).is_some()
    })
}

pub fn junk(world: &mut World, shard: Shard) -> bool {
    // No two are alike, since a log is recognised only by the records that it still has.
    let start = pick(&mut world.random, &[&b"\xff\xff"[..], b"\x0a\x7f", b"\x79"]);
    let junk = [start, &world.random.random::<[u8; 8]>().map(|byte| byte | 0x80)].concat();
    world.write(shard, Topic::Operations, Some(junk.into()), Author::Foreign).is_some()
}

pub fn markers(world: &mut World, shard: Shard) -> bool {
    (0..world.draw_ms(1..=30)).all(|_| world.write(shard, Topic::Operations, None, Author::Foreign).is_some())
}

/// The snapshot of the last turn as Java writes it. If it `is_wrong`, it has one write too many.
fn java_snapshot(world: &mut World, shard: Shard, is_wrong: bool) -> Option<Snapshot> {
    let (every, extra) = (i64::from(world.setup.snapshot_every), foreign_write(world, shard, i32::MAX.into()));
    let log = world.operations(shard).filter(|log| log.audit_start == 0 && log.end() > 0)?;
    let (offset, mut table) = ((log.end() - 1) / every * every, Table::new(world.setup.shape.kind));
    for (offset, slot) in (0..=offset).zip(&log.slots) {
        slot.value.iter().for_each(|record| table.replay(offset, record));
    }
    if is_wrong {
        table.replay(offset + 1, &extra);
    }
    let header = Header { replica: JAVA.to_owned(), offset, ordering_offset: offset / every, seal: None };
    Some(Snapshot { header, image: table.freeze(), detail: Detail::Counters })
}

pub fn foreign_snapshot(world: &mut World, shard: Shard) -> bool {
    let Some(snapshot) = java_snapshot(world, shard, false) else { return false };
    let entry = SnapshotOrdering { replica_id: JAVA.to_owned(), reads_parts: false }.encode_to_vec();
    world.write(shard, Topic::Ordering, Some(entry.into()), Author::Foreign);
    world.write(shard, Topic::Snapshot, Some(snapshot.encode().into()), Author::Foreign).is_some()
}

pub fn bad_snapshot(world: &mut World, shard: Shard) -> bool {
    let Some(mut snapshot) = java_snapshot(world, shard, true) else { return false };
    let bytes = match world.random.random_range(0..4) {
        // Where the log is trimmed and no snapshot of ours is left, a foreign one has to be trusted.
        0 if !must_trust_foreign(world, shard) => snapshot.encode(),
        1 => {
            snapshot.header.offset = -1;
            snapshot.encode()
        }
        2 => {
            snapshot.header.ordering_offset += 1;
            snapshot.encode()
        }
        _ => {
            let slots = &world.store.0[world.topics[shard.index()].name(Topic::Snapshot)].slots;
            let is_sealed = |bytes: &&Bytes| View::parse(bytes).is_ok_and(|view| view.header.seal.is_some());
            let Some(own) = slots.iter().rev().find_map(|slot| slot.value.as_ref().filter(is_sealed)) else {
                return false;
            };
            let (mut bytes, bit) = (own.to_vec(), world.random.random_range(0..own.len() * 8));
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        }
    };
    world.write(shard, Topic::Snapshot, Some(bytes.into()), Author::Foreign).is_some()
}

fn must_trust_foreign(world: &World, shard: Shard) -> bool {
    let start = world.operations(shard).map_or(0, |log| log.start);
    !world.cuts.is_empty()
        || (start > 0 && newest_snapshot(world, shard, Trust::Own).is_none_or(|offset| offset + 1 < start))
}

fn newest_snapshot(world: &World, shard: Shard, trust: Trust) -> Option<i64> {
    let labels = trust::read_labels(&mut world.store.log(&world.topics[shard.index()])).ok()?;
    labels
        .iter()
        .filter(|label| label.trust(NonZeroU32::new(world.setup.snapshot_every)) == trust)
        .map(|label| label.offset)
        .max()
}

/// As a retention limit might. The snapshot still covers all that is dropped.
pub fn trim_tightly(world: &mut World, shard: Shard) -> bool {
    let newest = newest_snapshot(world, shard, Trust::Own).filter(|_| world.damaged.is_none());
    let name = world.topics[shard.index()].name(Topic::Operations);
    newest.zip(world.store.0.get_mut(name)).map(|(offset, log)| log.trim(offset + 1)).is_some()
}

/// Only the replicas that are running have the state after this.
pub fn expire(world: &mut World, shard: Shard) -> bool {
    // A log is recognised only by the records that it still has, so a change just before this could not be noticed.
    if world.damaged.is_some() || world.processes.iter().any(|process| process.is_alive() && process.era != world.era())
    {
        return false;
    }
    world.damaged = Some(world.backup());
    for topic in [Topic::Snapshot, Topic::Parts, Topic::Operations] {
        world.store.0.get_mut(world.topics[shard.index()].name(topic)).expect("it exists").trim(i64::MAX);
    }
    true
}

/// Begins a new era in which the log ends at `end`, and returns the slots that it has lost.
fn cut_off(world: &mut World, shard: Shard, end: i64) -> Vec<crate::world::Slot> {
    world.damaged = Some(world.backup());
    world.begin_era();
    let log = world.store.0.get_mut(world.topics[shard.index()].name(Topic::Operations)).expect("it exists");
    (log.start, log.audit_start) = (log.start.min(end), log.audit_start.min(end));
    let lost = log.slots.split_off(end as usize);
    world.note(format_args!("the log loses offsets {end} to {}", end + lost.len() as i64 - 1));
    lost
}

/// Where a log can end that loses some of the records which it still has.
fn draw_end(world: &mut World, shard: Shard, lost_min: u64) -> Option<i64> {
    let span = world.operations(shard)?.span();
    // A foreign snapshot has no tie to its log, and once that is trimmed it has to be trusted.
    let foreign = newest_snapshot(world, shard, Trust::Foreign).filter(|_| span.start > 0);
    let count = (span.end - foreign.map_or(span.start, |offset| span.start.max(offset + 1))).max(0) as u64;
    (count >= lost_min).then(|| span.end - world.draw_ms(lost_min..=count) as i64)
}

pub fn truncate(world: &mut World, shard: Shard) -> bool {
    let Some(end) = draw_end(world, shard, 1) else { return false };
    let lost = cut_off(world, shard, end).len() as u64;
    let count = pick(&mut world.random, &[0, lost, 2 * lost]);
    foreign_writes(world, shard, count)
}

/// Clients retry after a truncation, so the same request can land on the same offset again, after different ones.
pub fn rewrite(world: &mut World, shard: Shard) -> bool {
    let Some(end) = draw_end(world, shard, 2) else { return false };
    let mut lost = cut_off(world, shard, end);
    let last = lost.pop().expect("at least two were lost");
    foreign_writes(world, shard, lost.len() as u64)
        && world.write(shard, Topic::Operations, last.value, last.author).is_some()
}

pub fn recreate(world: &mut World, shard: Shard) -> bool {
    // A restored table's first record is its tie to its first snapshot, without which the checker has no start.
    // And as with a restore, a replica cannot notice it between loading a snapshot whose records are gone and fetching.
    if world.operations(shard).is_none_or(|log| log.audit_start > 0 || (log.start > 0 && world.is_any_loading())) {
        return false;
    }
    let lost = cut_off(world, shard, 0).len() as u64;
    let count = pick(&mut world.random, &[0, lost, lost + 20]);
    foreign_writes(world, shard, count)
}
