//! Kafka's topics, in memory. Trimmed records are only hidden, so that the checker can replay the whole log.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use bytes::Bytes;
use kafkatable_log::{Entry, Error, Log, Record, Topic, Topics, Visit};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Who wrote a record of a snapshot topic, which decides whether the checker is shown it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// A replica whose state was of this era's log.
    Replica { era: usize },
    /// Whoever made the table.
    Creator,
    /// A fault.
    Foreign,
}

/// One offset of a topic.
#[derive(Clone)]
pub struct Slot {
    /// `None` if Kafka never delivers it.
    pub value: Option<Bytes>,
    pub author: Author,
    pub written_ms: u64,
    /// A hash of all records before this one, with their offsets.
    pub chain_before: u64,
    /// The same with this one.
    pub chain: u64,
}

#[derive(Clone, Default)]
pub struct Partition {
    /// From offset 0.
    pub slots: Vec<Slot>,
    /// The first offset that has not been trimmed.
    pub start: i64,
    /// The first offset that the checker is shown. It is 1 in a table that was restored.
    pub audit_start: i64,
}

impl Partition {
    pub fn end(&self) -> i64 {
        self.slots.len() as i64
    }

    pub fn span(&self) -> Range<i64> {
        self.start..self.end()
    }

    /// The hash of all records before `offset`, if the log is that long.
    pub fn chain_before(&self, offset: i64) -> Option<u64> {
        if offset == 0 { Some(0) } else { self.slots.get(offset as usize - 1).map(|slot| slot.chain) }
    }

    pub fn push(&mut self, value: Option<Bytes>, author: Author, written_ms: u64) -> i64 {
        let (offset, chain_before) = (self.end(), self.slots.last().map_or(0, |slot| slot.chain));
        let seed = chain_before.wrapping_add(offset as u64 + 1);
        let chain = value.as_ref().map_or(chain_before, |value| xxh3_64_with_seed(value, seed));
        self.slots.push(Slot { value, author, written_ms, chain_before, chain });
        offset
    }

    pub fn trim(&mut self, offset: i64) {
        self.start = offset.clamp(self.start, self.end());
    }
}

/// The topics, by name.
#[derive(Clone, Default)]
pub struct Store(pub BTreeMap<String, Partition>);

impl Store {
    pub fn names(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    /// A shard's log as Kafka's clients see it.
    pub fn log<'a>(&'a self, topics: &'a Topics) -> StoreLog<'a> {
        StoreLog { store: self, topics, audited_era: None }
    }

    /// A shard's log with nothing trimmed, and with only the snapshots that have to be right in `era`.
    pub fn log_for_audit<'a>(&'a self, topics: &'a Topics, era: usize) -> StoreLog<'a> {
        StoreLog { store: self, topics, audited_era: Some(era) }
    }
}

pub struct StoreLog<'a> {
    store: &'a Store,
    topics: &'a Topics,
    audited_era: Option<usize>,
}

impl Log for StoreLog<'_> {
    fn topics(&self) -> &Topics {
        self.topics
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        let Some(partition) = self.store.0.get(self.topics.name(topic)) else { return Ok(0..0) };
        Ok(if self.audited_era.is_some() { partition.audit_start..partition.end() } else { partition.span() })
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        if offsets.is_empty() {
            return Ok(());
        }
        let first = self.span(topic)?.start.clamp(offsets.start, offsets.end);
        if first > offsets.start {
            visit(Entry::Missing(offsets.start..first));
        }
        let hiding_era = self.audited_era.filter(|_| matches!(topic, Topic::Snapshot | Topic::Parts));
        let is_shown =
            |author| hiding_era.is_none_or(|era| [Author::Replica { era }, Author::Creator].contains(&author));
        let slots = &self.store.0[self.topics.name(topic)].slots[first as usize..offsets.end as usize];
        for (offset, slot) in (first..).zip(slots).filter(|(_, slot)| slot.value.is_some() && is_shown(slot.author)) {
            visit(Entry::Record(Record { offset, timestamp_ms: slot.written_ms as i64, value: slot.value.as_deref() }));
        }
        Ok(())
    }
}
