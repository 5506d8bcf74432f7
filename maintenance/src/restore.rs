//! Makes a new table that has the state of an exported one, in as many shards as it had or in another number.
//!
//! The state becomes the snapshot of offset 0, which is a turn for every X. The record at offset 0 is then trimmed, so
//! that no replica and no audit takes the new log for the whole story. At every step before that, a replica refuses to
//! start or starts right.

use std::num::NonZeroU32;

use kafkatable_log::{Admin, Entry, Log, Topic, Topics, lacking_shards, snapshots::Place, trust};
use kafkatable_machine::{Detail, Recovered, Snapshot, StartFrom, Table, recover};
use kafkatable_protocol::{
    Shard, Shards, restore_mark,
    snapshot::{Anchor, Header, Seal},
};

use crate::{Error, Progress, verify::verify_snapshots};

const AUTHOR: &str = "restore";

/// What one shard was restored with.
pub struct Restored {
    pub shard: Shard,
    pub keys: usize,
    pub clients: usize,
}

pub struct Restore<'a> {
    /// Of the new table.
    pub prefix: &'a str,
    /// With `None` the new table has as many as the old.
    pub shards: Option<Shards>,
    /// Where the replay of the export starts.
    pub from: StartFrom,
    pub progress: Progress<'a>,
}

/// One shard of the export.
struct Source<'a> {
    log: &'a mut dyn Log,
    from: StartFrom,
    every: Option<NonZeroU32>,
    /// The snapshots that differ from a replay. None of them is restored.
    wrong: Vec<Place>,
}

impl Restore<'_> {
    /// `export` has a log for each shard. Whatever can be refused is refused before a topic is made.
    pub fn run(&self, export: &mut [impl Log], admin: &mut dyn Admin) -> Result<Vec<Restored>, Error> {
        let targets = self.targets(export, admin)?;
        export.iter().flat_map(Log::warnings).for_each(|warning| tracing::warn!("{warning}"));
        let mut sources = export.iter_mut().map(|log| self.source(log)).collect::<Result<Vec<_>, _>>()?;
        // One shard is in memory at a time.
        let mut first = Some(gather(&mut sources, &targets[0])?);
        let mut unread = sources.iter_mut().filter(|source| !overlap(source.shard(), targets[0].shard()));
        unread.try_for_each(|source| source.replay().map(drop))?;
        targets.iter().try_for_each(|topics| reserve(admin, topics))?;
        let restore_one = |topics: &Topics| {
            let table = first.take().map_or_else(|| gather(&mut sources, topics), Ok)?;
            publish(admin, topics, &table)?;
            Ok(Restored { shard: topics.shard(), keys: table.keys(), clients: table.clients() })
        };
        targets.iter().map(restore_one).collect()
    }

    /// The new table's topics. This makes the refusals that need no replay.
    fn targets(&self, export: &[impl Log], admin: &mut dyn Admin) -> Result<Vec<Topics>, Error> {
        let old = export.first().map(|log| log.topics().shape()).unwrap_or_default();
        if let Some(lacking) = lacking_shards(export).first() {
            return Err(Error::Restore(format!("the export lacks shard {lacking}")));
        }
        if let Some(kept) = export.iter().find_map(Log::kept_prefix) {
            return Err(Error::Restore(format!("this copy is redacted, and has only the keys under {kept:?}")));
        }
        if let Some(damage) = export.iter().find_map(Log::damage) {
            return Err(damage.into());
        }
        if old.shards != Shards::ONE && matches!(self.from, StartFrom::Snapshot(_)) {
            let reason = "each shard has offsets of its own, so --from-snapshot can only be none";
            return Err(Error::Restore(reason.to_owned()));
        }
        let existing = admin.topic_names()?;
        if let Some(other) = Topics::under(self.prefix, &existing)?.first() {
            let mut names = Topic::ALL.into_iter().map(|topic| other.name(topic));
            return Err(taken(names.find(|&name| existing.contains(name)).unwrap_or(self.prefix)));
        }
        let shards = self.shards.unwrap_or(old.shards).all();
        Ok(shards.map(|shard| Topics::new(self.prefix, old.kind, shard, &existing)).collect::<Result<_, _>>()?)
    }

    fn source<'a>(&self, log: &'a mut impl Log) -> Result<Source<'a>, Error> {
        let is_trimmed = log.span(Topic::Operations)?.start > 0;
        // The replay of a trimmed log rests on a snapshot too, and the operator may know that this one is the wrong one.
        let is_overruled = self.from == StartFrom::Beginning || (is_trimmed && self.from != StartFrom::Newest);
        let all = if is_overruled { Vec::new() } else { verify_snapshots(log, false, self.progress)? };
        let wrong = all.iter().filter(|snapshot| snapshot.is_wrong).map(|snapshot| snapshot.place).collect();
        Ok(Source { every: trust::infer_every(trust::read_labels(log)?), log, from: self.from, wrong })
    }
}

impl Source<'_> {
    fn shard(&self) -> Shard {
        self.log.topics().shard()
    }

    fn replay(&mut self) -> Result<Table, Error> {
        let Recovered { mut table, place, span, .. } = recover(self.log, self.from, self.every)?;
        if place.is_some_and(|place| self.wrong.contains(&place)) {
            let remedy = match self.log.span(Topic::Operations)?.start {
                0 => "--from-snapshot none restores what the records give",
                _ => "--from-snapshot OFFSET starts from another",
            };
            return Err(Error::Restore(format!(
                "{}the snapshot of offset {} differs from a replay of the export. `kafkatable checker --log` shows how, \
                 and {remedy}",
                self.shard().label(),
                table.offset()
            )));
        }
        let mut hole = None;
        self.log.read(Topic::Operations, table.next_offset()..span.end, &mut |entry| match entry {
            Entry::Record(record) => table.replay(record.offset, record.bytes()),
            Entry::Missing(offsets) => _ = hole.get_or_insert(offsets),
        })?;
        match hole {
            Some(hole) => {
                Err(Error::Restore(format!("offsets {} to {} are missing from the export", hole.start, hole.end - 1)))
            }
            None => Ok(table),
        }
    }
}

fn taken(topic: &str) -> Error {
    Error::Restore(format!("the topic {topic} exists; choose another prefix, or delete that table"))
}

/// Marks a shard as being restored, so that no replica starts it empty before its turn has come. The parts topic alone
/// is that mark, and its used-up offset is one for a replica of an earlier release, or once the other topics exist.
fn reserve(admin: &mut dyn Admin, topics: &Topics) -> Result<(), Error> {
    admin.create_topics(topics, &[Topic::Parts])?;
    use_up_first_offset(admin, topics.name(Topic::Parts), &[])
}

/// The state of one new shard.
fn gather(sources: &mut [Source<'_>], topics: &Topics) -> Result<Table, Error> {
    if let Some(same) = sources.iter_mut().find(|source| source.shard() == topics.shard()) {
        return same.replay();
    }
    let mut table = Table::new(topics.kind());
    for source in sources.iter_mut().filter(|source| overlap(source.shard(), topics.shard())) {
        table.absorb(&source.replay()?.freeze(), topics.shard()).expect("both tables are of one kind");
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

fn publish(admin: &mut dyn Admin, topics: &Topics, table: &Table) -> Result<(), Error> {
    let snapshot = |header| Snapshot { header, image: table.freeze(), detail: Detail::AnswersWithoutOffsets };
    let first_record = restore_mark::record(&snapshot(Header::default()).encode());
    let seal = Seal { anchor: Some(Anchor::of(0, &first_record)), every: 0, abridged: false };
    let header = Header { replica: AUTHOR.to_owned(), offset: 0, ordering_offset: 0, seal: Some(seal) };
    admin.create_topics(topics, &[Topic::Snapshot, Topic::Ordering])?;
    let (_, written) = snapshot(header).publish(topics, admin);
    written?;
    let operations = topics.name(Topic::Operations);
    if admin.create_topics(topics, &[Topic::Operations])?.is_empty() {
        return Err(taken(operations));
    }
    // Turn 0 has used entry 0.
    use_up_first_offset(admin, topics.name(Topic::Ordering), &[])?;
    use_up_first_offset(admin, operations, &first_record)
}

fn use_up_first_offset(admin: &mut dyn Admin, topic: &str, record: &[u8]) -> Result<(), Error> {
    if admin.append(topic, record)? != Some(0) {
        return Err(Error::Restore(format!("someone else wrote to {topic} meanwhile; delete the table and try again")));
    }
    Ok(admin.trim(topic, 1)?)
}
