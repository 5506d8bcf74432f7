//! Which ordering entry each turn uses, and keeping an entry of our own ahead of the next turn.
//!
//! A replica needs to know only which entries are its own, and Kafka's acknowledgements tell it. So it reads the
//! ordering topic only at start-up and after a failed append, and applying never waits for it.

use std::{collections::BTreeSet, iter, num::NonZeroU32, sync::Arc, thread, time::Duration};

use kafkatable::wire::SnapshotOrdering;
use kafkatable_kafka::{Acks, Cluster, Error, LiveLog, Log, Producer, Topic, Topics};
use parking_lot::{Condvar, Mutex};
use prost::Message;

use crate::shared::Shared;

const ENTRIES_PER_APPEND_MAX: i64 = 10_000;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// Numbers the turns: each uses exactly the next ordering entry.
pub struct Schedule {
    every: i64,
    next_turn: i64,
    next_entry: i64,
}

impl Schedule {
    /// The schedule after a snapshot with these two offsets.
    pub fn new(every: NonZeroU32, offset: i64, ordering_offset: i64) -> Self {
        let every = i64::from(every.get());
        Self { every, next_turn: (offset.div_euclid(every) + 1) * every, next_entry: ordering_offset + 1 }
    }

    pub fn next_turn(&self) -> i64 {
        self.next_turn
    }

    pub fn next_entry(&self) -> i64 {
        self.next_entry
    }

    /// To be called for each turn's offset, and maybe others. Returns the entry that a turn uses.
    pub fn reach(&mut self, offset: i64) -> Option<i64> {
        (offset == self.next_turn).then(|| {
            self.next_turn += self.every;
            self.next_entry += 1;
            self.next_entry - 1
        })
    }
}

/// Our own entries that are still ahead.
#[derive(Default)]
pub struct Queue {
    places: Mutex<Places>,
    emptied: Condvar,
}

#[derive(Default)]
struct Places {
    own: BTreeSet<i64>,
    next_entry: i64,
    caught_up: bool,
}

impl Places {
    fn advance(&mut self, next_entry: i64) {
        self.next_entry = next_entry;
        while self.own.first().is_some_and(|&entry| entry < next_entry) {
            self.own.pop_first();
        }
    }

    /// The entry at or after which one of ours is lacking.
    fn wanted(&self) -> Option<i64> {
        (self.caught_up && self.own.is_empty()).then_some(self.next_entry)
    }
}

impl Queue {
    /// The replica has caught up, and its next turn uses `next_entry`.
    pub fn enter(&self, next_entry: i64) {
        let mut places = self.places.lock();
        places.advance(next_entry);
        places.caught_up = true;
        self.emptied.notify_one();
    }

    /// The replica replays, and appends nothing meanwhile.
    pub fn leave(&self) {
        self.places.lock().caught_up = false;
    }

    /// Uses up a turn's entry. Returns whether it is ours.
    pub fn pass(&self, entry: i64) -> bool {
        let mut places = self.places.lock();
        let is_ours = places.own.contains(&entry);
        places.advance(entry + 1);
        if places.wanted().is_some() {
            self.emptied.notify_one();
        }
        is_ours
    }

    fn add(&self, entries: impl IntoIterator<Item = i64>) {
        let places = &mut *self.places.lock();
        places.own.extend(entries.into_iter().filter(|&entry| entry >= places.next_entry));
    }

    fn wait_until_wanted(&self) -> i64 {
        let mut places = self.places.lock();
        self.emptied.wait_while(&mut places, |places| places.wanted().is_none());
        places.next_entry
    }
}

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
            producer: Producer::new(cluster.settings(), topics.name(Topic::Ordering), Acks::Offsets)?,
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
        LiveLog::new(&self.cluster, self.topics.clone()).read_records(Topic::Ordering, ahead, &mut |record| {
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
            let Some(wanted) = queue.places.lock().wanted() else { return Ok(()) };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turns_entry_follows_from_its_offset_wherever_the_replica_started() {
        let every = NonZeroU32::new(27).unwrap();
        for (offset, ordering_offset) in [(-1, -1), (0, 0), (54, 2), (60, 2)] {
            let mut schedule = Schedule::new(every, offset, ordering_offset);
            let turns: Vec<_> =
                (offset + 1..=108).filter_map(|offset| Some((offset, schedule.reach(offset)?))).collect();
            assert!(turns.ends_with(&[(81, 3), (108, 4)]) && turns.iter().all(|(offset, entry)| *offset == entry * 27));
        }
    }

    #[test]
    fn an_entry_that_was_overtaken_does_not_count_as_a_place() {
        let queue = Queue::default();
        queue.enter(5);
        queue.add([4]);
        assert_eq!(queue.places.lock().wanted(), Some(5));
        queue.add([6]);
        assert_eq!(queue.places.lock().wanted(), None);
        assert_eq!([queue.pass(5), queue.pass(6)], [false, true]);
        assert_eq!(queue.places.lock().wanted(), Some(7));
    }
}
