//! Makes a new table that has the state of an exported one.
//!
//! The state becomes the snapshot of offset 0, which is a turn for every X. The record at offset 0 is then trimmed, so
//! that no replica and no audit takes the new log for the whole story. At every step before that, a replica refuses to
//! start or starts right.

use std::{num::NonZeroU32, sync::Arc};

use kafkatable::snapshot::{Anchor, EveryVotes, Header, Seal, View};
use kafkatable_kafka::{Acks, Cluster, Entry, Log, Producer, Topic, Topics, create_topics, snapshots};

use super::{
    publisher::{Encoded, Outlet},
    recovery,
};
use crate::{
    Error, StartFrom,
    table::{Detail, Table},
};

const AUTHOR: &str = "restore";
/// A record with no item, which changes nothing.
const PLACEHOLDER: &[u8] = b"";

/// What was restored.
pub struct Restored {
    pub offset: i64,
    pub keys: usize,
    pub clients: usize,
}

pub fn restore(export: &mut dyn Log, from: StartFrom, cluster: &Arc<Cluster>, prefix: &str) -> Result<Restored, Error> {
    let existing = cluster.topic_names()?;
    let topics = Topics::new(prefix, &existing)?;
    let taken =
        |name: &str| Error::Restore(format!("the topic {name} exists; choose another prefix, or delete that table"));
    if let Some(name) = Topic::ALL.map(|topic| topics.name(topic)).into_iter().find(|&name| existing.contains(name)) {
        return Err(taken(name));
    }
    let table = replay(export, from)?;

    let seal = Seal { anchor: Some(Anchor::of(0, PLACEHOLDER)), every: 0, abridged: false };
    let header = Header { replica: AUTHOR.to_owned(), offset: 0, ordering_offset: 0, seal: Some(seal) };
    let encoded = Encoded::new(&table.freeze(), &header, Detail::AnswersWithoutOffsets);
    create_topics(cluster, &topics, &[Topic::Snapshot, Topic::Parts, Topic::Ordering])?;
    Outlet::new(cluster.settings(), &topics)?.publish(encoded)?;
    let operations = topics.name(Topic::Operations);
    if create_topics(cluster, &topics, &[Topic::Operations])?.is_empty() {
        return Err(taken(operations));
    }
    // Turn 0 has used entry 0.
    for topic in [topics.name(Topic::Ordering), operations] {
        if Producer::new(cluster.settings(), topic, Acks::Offsets)?.append([PLACEHOLDER])? != [0] {
            return Err(Error::Restore(format!(
                "someone else wrote to {topic} meanwhile; delete the table and try again"
            )));
        }
        cluster.trim(topic, 1)?;
    }
    Ok(Restored { offset: table.offset(), keys: table.keys(), clients: table.clients() })
}

fn replay(export: &mut dyn Log, from: StartFrom) -> Result<Table, Error> {
    if let Some(damage) = export.damage() {
        return Err(damage.into());
    }
    export.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let (span, mut votes) = (export.span(Topic::Snapshot)?, EveryVotes::default());
    snapshots::scan(export, Topic::Snapshot, span, &mut |found| {
        found.view.iter().for_each(|View { header, .. }| {
            votes.add(header.offset, header.ordering_offset, header.seal.map(|seal| seal.every))
        });
    })?;
    // With no vote, only a snapshot of offset 0 can be shown to lie on a turn.
    let every = votes.winner().unwrap_or(NonZeroU32::MAX);
    let recovery::Start { mut table, log_end, .. } = recovery::find_start(export, from, every)?;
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
