//! Keeps an entry of our own in the ordering topic, ahead of the next turn.
//!
//! A replica needs to know only which entries are its own, and Kafka's acknowledgements tell it. So it reads the
//! ordering topic only at start-up and after a failed append, and applying never waits for it.

use std::{iter, sync::Arc, thread, time::Duration};

use kafkatable::wire::SnapshotOrdering;
use kafkatable_kafka::{Acks, Cluster, ClusterLog, Producer};
use kafkatable_log::{Error, Log, Topic, Topics};
use prost::Message;

use super::queue::Queue;
use crate::shared::Shared;

const ENTRIES_PER_APPEND_MAX: i64 = 10_000;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Appends our name whenever the queue has no entry of ours left.
pub struct Keeper {
    cluster: Arc<Cluster>,
    topics: Topics,
    producer: Producer,
    entry: SnapshotOrdering,
}

impl Keeper {
    pub fn new(cluster: &Arc<Cluster>, topics: &Topics, name: &str) -> Result<Self, Error> {
        Ok(Self {
            producer: Producer::fitted(cluster, topics.name(Topic::Ordering), Acks::Offsets)?,
            cluster: Arc::clone(cluster),
            topics: topics.clone(),
            entry: SnapshotOrdering { replica_id: name.to_owned(), reads_parts: true },
        })
    }

    pub fn run(mut self, shared: &Shared) -> ! {
        self.producer.warm_up();
        // Entries of ours may exist that no acknowledgement has told of.
        let (mut must_read, mut has_warned) = (true, false);
        loop {
            let next_entry = shared.queue.wait_until_wanted();
            let read = if must_read { self.read_own(&shared.queue, next_entry) } else { Ok(()) };
            let result = read.and_then(|()| self.refill(&shared.queue));
            shared.update(|condition| condition.queued = true);
            if let Err(error) = &result {
                if !has_warned {
                    tracing::warn!("no snapshot is taken until this passes: {error}");
                }
                thread::sleep(RETRY_PAUSE);
            }
            (must_read, has_warned) = (result.is_err(), result.is_err());
        }
    }

    fn read_own(&self, queue: &Queue, next_entry: i64) -> Result<(), Error> {
        let span = self.cluster.span(self.topics.name(Topic::Ordering))?;
        let ahead = span.start.max(next_entry)..span.end;
        if ahead.is_empty() {
            return Ok(());
        }
        ClusterLog::new(&self.cluster, self.topics.clone()).read_records(Topic::Ordering, ahead, &mut |record| {
            if SnapshotOrdering::decode(record.bytes()).is_ok_and(|entry| entry.replica_id == self.entry.replica_id) {
                queue.add([record.offset]);
            }
        })
    }

    /// One entry is enough unless turns have run past the topic's end. Then it fills the gap, and each time that it
    /// is overtaken again it goes twice as far beyond.
    fn refill(&mut self, queue: &Queue) -> Result<(), Error> {
        let record = self.entry.encode_to_vec();
        let (mut last, mut beyond) = (None, 0);
        loop {
            let Some(wanted) = queue.wanted() else { return Ok(()) };
            let count = last.map_or(1, |last: i64| (wanted - last + beyond).clamp(1, ENTRIES_PER_APPEND_MAX));
            if last.is_some() {
                beyond = (2 * beyond + 1).min(ENTRIES_PER_APPEND_MAX);
            }
            let offsets = self.producer.append(iter::repeat_n(&record, count as usize))?;
            last = offsets.iter().copied().max().filter(|&offset| offset >= 0);
            queue.add(offsets);
        }
    }
}
