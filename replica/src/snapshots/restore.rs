//! Makes a new table that has the state of an exported one, in as many shards as it had or in another number.
//!
//! The state becomes the snapshot of offset 0, which is a turn for every X. The record at offset 0 is then trimmed, so
//! that no replica and no audit takes the new log for the whole story. At every step before that, a replica refuses to
//! start or starts right.

use std::sync::Arc;

use kafkatable::{
    Shard, Shards,
    snapshot::{Anchor, Header, Seal},
};
use kafkatable_kafka::{Acks, Cluster, Producer, create_topics};
use kafkatable_log::{Entry, FolderLog, Log, Topic, Topics, lacking_shards, snapshots::Place, trust};

use super::{publisher::Outlet, recovery};
use crate::{
    Error, StartFrom,
    table::{Detail, Table},
};

const AUTHOR: &str = "restore";
/// A record with no item, which changes nothing.
const PLACEHOLDER: &[u8] = b"";

/// What one shard was restored with.
pub struct Restored {
    pub shard: Shard,
    pub keys: usize,
    pub clients: usize,
}

/// Where the replay of an export starts.
#[derive(Clone, Copy)]
pub struct Basis<'a> {
    pub from: StartFrom,
    /// The snapshots that differ from a replay of their shard. None of them is restored.
    pub wrong: &'a [(Shard, Place)],
}

/// `export` has a log for each shard. Without `shards` the new table has as many as the old.
pub fn restore(
    export: &mut [FolderLog],
    basis: Basis<'_>,
    cluster: &Arc<Cluster>,
    prefix: &str,
    shards: Option<Shards>,
) -> Result<Vec<Restored>, Error> {
    let old = export.first().map(|log| log.topics().shape()).unwrap_or_default();
    if let Some(lacking) = lacking_shards(export).first() {
        return Err(Error::Restore(format!("the export lacks shard {lacking}")));
    }
    if let Some(kept) = export.iter().find_map(Log::kept_prefix) {
        return Err(Error::Restore(format!("this copy is redacted, and has only the keys under {kept:?}")));
    }
    if old.shards != Shards::ONE && matches!(basis.from, StartFrom::Snapshot(_)) {
        return Err(Error::Restore(
            "each shard has offsets of its own, so --from-snapshot can only be none".to_owned(),
        ));
    }
    let existing = cluster.topic_names()?;
    if let Some(other) = Topics::under(prefix, &existing)?.first() {
        let mut names = Topic::ALL.into_iter().map(|topic| other.name(topic));
        return Err(taken(names.find(|&name| existing.contains(name)).unwrap_or(prefix)));
    }
    let targets = shards.unwrap_or(old.shards).all().map(|shard| Topics::new(prefix, old.kind, shard, &existing));
    let targets = targets.collect::<Result<Vec<_>, _>>()?;
    export.iter().flat_map(Log::warnings).for_each(|warning| tracing::warn!("{warning}"));
    // Whatever can be refused is refused before a topic is made. One shard is in memory at a time.
    let mut first = Some(gather(export, basis, &targets[0])?);
    let mut unread = export.iter_mut().filter(|log| !overlap(log.topics().shard(), targets[0].shard()));
    unread.try_for_each(|log| replay(log, basis).map(drop))?;
    targets.iter().try_for_each(|topics| reserve(cluster, topics))?;
    let restore_one = |topics: &Topics| {
        let table = first.take().map_or_else(|| gather(export, basis, topics), Ok)?;
        publish(cluster, topics, &table)?;
        Ok(Restored { shard: topics.shard(), keys: table.keys(), clients: table.clients() })
    };
    targets.iter().map(restore_one).collect()
}

fn taken(topic: &str) -> Error {
    Error::Restore(format!("the topic {topic} exists; choose another prefix, or delete that table"))
}

/// Marks a shard as being restored, so that no replica starts it empty before its turn has come. The parts topic alone
/// is that mark, and its used-up offset is one for a replica of an earlier release, or once the other topics exist.
fn reserve(cluster: &Arc<Cluster>, topics: &Topics) -> Result<(), Error> {
    create_topics(cluster, topics, &[Topic::Parts])?;
    use_up_first_offset(cluster, topics.name(Topic::Parts))
}

/// The state of one new shard.
fn gather(export: &mut [FolderLog], basis: Basis<'_>, topics: &Topics) -> Result<Table, Error> {
    if let Some(same) = export.iter_mut().find(|log| log.topics().shard() == topics.shard()) {
        return replay(same, basis);
    }
    let mut table = Table::new(topics.kind());
    for log in export.iter_mut().filter(|log| overlap(log.topics().shard(), topics.shard())) {
        let absorbed = table.absorb(&replay(log, basis)?.freeze(), topics.shard());
        absorbed.expect("both tables are of one kind");
    }
    Ok(table)
}

/// Whether any hash falls into both.
fn overlap(old: Shard, new: Shard) -> bool {
    (old.index()..)
        .step_by(old.shards().count())
        .take(new.shards().count())
        .any(|hash| hash % new.shards().count() == new.index())
}

fn publish(cluster: &Arc<Cluster>, topics: &Topics, table: &Table) -> Result<(), Error> {
    let seal = Seal { anchor: Some(Anchor::of(0, PLACEHOLDER)), every: 0, abridged: false };
    let header = Header { replica: AUTHOR.to_owned(), offset: 0, ordering_offset: 0, seal: Some(seal) };
    create_topics(cluster, topics, &[Topic::Snapshot, Topic::Ordering])?;
    let mut outlet = Outlet::new(cluster, topics)?;
    outlet.publish(outlet.encode(&table.freeze(), &header, Detail::AnswersWithoutOffsets))?;
    let operations = topics.name(Topic::Operations);
    if create_topics(cluster, topics, &[Topic::Operations])?.is_empty() {
        return Err(taken(operations));
    }
    // Turn 0 has used entry 0.
    [topics.name(Topic::Ordering), operations].into_iter().try_for_each(|topic| use_up_first_offset(cluster, topic))
}

fn use_up_first_offset(cluster: &Cluster, topic: &str) -> Result<(), Error> {
    if Producer::new(cluster.settings(), topic, Acks::Offsets)?.append([PLACEHOLDER])? != [0] {
        return Err(Error::Restore(format!("someone else wrote to {topic} meanwhile; delete the table and try again")));
    }
    Ok(cluster.trim(topic, 1)?)
}

fn replay(export: &mut dyn Log, basis: Basis<'_>) -> Result<Table, Error> {
    if let Some(damage) = export.damage() {
        return Err(damage.into());
    }
    let (every, shard) = (trust::infer_every(trust::read_labels(export)?), export.topics().shard());
    let recovery::Start { mut table, place, log_end, .. } = recovery::find_start(export, basis.from, every)?;
    if place.is_some_and(|place| basis.wrong.contains(&(shard, place))) {
        let remedy = match export.span(Topic::Operations)?.start {
            0 => "--from-snapshot none restores what the records give",
            _ => "--from-snapshot OFFSET starts from another",
        };
        return Err(Error::Restore(format!(
            "{}the snapshot of offset {} differs from a replay of the export. `kafkatable checker --log` shows how, \
             and {remedy}",
            shard.label(),
            table.offset()
        )));
    }
    let mut hole = None;
    export.read(Topic::Operations, table.offset() + 1..log_end, &mut |entry| match entry {
        Entry::Record(record) => _ = table.apply(record.offset, record.bytes()),
        Entry::Missing(offsets) => _ = hole.get_or_insert(offsets),
    })?;
    match hole {
        Some(hole) => {
            Err(Error::Restore(format!("offsets {} to {} are missing from the export", hole.start, hole.end - 1)))
        }
        None => Ok(table),
    }
}
