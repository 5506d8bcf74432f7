//! Keeps an entry of our own in the ordering topic, ahead of the next turn.
//!
//! A replica needs to know only which entries are its own, and Kafka's acknowledgements tell it. So it reads the
//! ordering topic only at start-up and after a failed append, and applying never waits for it.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use kafkatable_log::{Error, Log, Topic};
use kafkatable_protocol::wire::SnapshotOrdering;
use prost::Message;

use crate::{Output, Stat, Time, context::Context};

const ENTRIES_PER_APPEND_MAX: i64 = 10_000;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The offsets from `from` on at which the ordering topic names this replica.
pub fn find_entries(log: &mut dyn Log, replica: &str, from: i64) -> Result<Vec<i64>, Error> {
    let (span, mut own) = (log.span(Topic::Ordering)?, Vec::new());
    log.read_records(Topic::Ordering, from.clamp(span.start, span.end)..span.end, &mut |record| {
        if SnapshotOrdering::decode(record.bytes()).is_ok_and(|entry| entry.replica_id == replica) {
            own.push(record.offset);
        }
    })?;
    Ok(own)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Entries of ours may exist that no acknowledgement has told of. The topic is read at this time, or later.
    MustRead(Time),
    Reading,
    Idle,
    Appending,
}

/// An append that turns had already run past.
#[derive(Clone, Copy)]
struct Overtaken {
    last_entry: i64,
    /// How far the next append goes beyond the next turn's entry.
    margin: i64,
}

pub struct Queue {
    record: Bytes,
    /// Our entries from `next_entry` on.
    own: BTreeSet<i64>,
    next_entry: i64,
    phase: Phase,
    overtaken: Option<Overtaken>,
    has_tried: bool,
    is_failing: bool,
}

impl Queue {
    pub fn new(replica: &str) -> Self {
        Self {
            record: SnapshotOrdering { replica_id: replica.to_owned(), reads_parts: true }.encode_to_vec().into(),
            own: BTreeSet::new(),
            next_entry: 0,
            phase: Phase::MustRead(Time::default()),
            overtaken: None,
            has_tried: false,
            is_failing: false,
        }
    }

    /// Whether the replica has got into the queue once, or has failed to. It serves only after that.
    pub fn has_tried(&self) -> bool {
        self.has_tried
    }

    /// A state has been loaded, whose next turn uses `next_entry`. It may be of another table than the entries so far.
    pub fn restart_at(&mut self, next_entry: i64) {
        self.next_entry = next_entry;
        self.own.clear();
        if self.phase == Phase::Idle {
            self.phase = Phase::MustRead(Time::default());
        }
    }

    /// Uses up a turn's entry. Returns whether it is ours.
    pub fn pass(&mut self, entry: i64) -> bool {
        assert_eq!(entry, self.next_entry, "each turn uses the next entry");
        self.next_entry += 1;
        self.own.remove(&entry)
    }

    /// One entry is enough unless turns have run past the topic's end. Then it fills the gap, and each time that it
    /// is overtaken again it goes twice as far beyond.
    #[inline]
    pub fn refill_if_due(&mut self, context: &mut Context) {
        match self.phase {
            _ if !self.own.is_empty() => {}
            Phase::MustRead(at) if at <= context.now() => {
                self.phase = Phase::Reading;
                context.emit(Output::FindEntries(self.next_entry));
            }
            Phase::Idle => {
                let count = self.overtaken.map_or(1, |append| self.next_entry - append.last_entry + append.margin);
                let count = count.clamp(1, ENTRIES_PER_APPEND_MAX) as usize;
                self.phase = Phase::Appending;
                context.emit(Output::AppendEntries { record: self.record.clone(), count });
            }
            Phase::MustRead(_) | Phase::Reading | Phase::Appending => {}
        }
    }

    pub fn answered(&mut self, result: Result<Vec<i64>, Error>, context: &mut Context) {
        let phase = std::mem::replace(&mut self.phase, Phase::Idle);
        assert!(matches!(phase, Phase::Reading | Phase::Appending), "nothing was asked of the ordering topic");
        let earlier = self.overtaken.take();
        let entries = match result {
            Ok(entries) => entries,
            Err(error) => return self.fail(&error, context),
        };
        self.own.extend(entries.iter().filter(|&&entry| entry >= self.next_entry));
        if !self.own.is_empty() {
            (self.has_tried, self.is_failing) = (true, false);
            context.add(Stat::EntryFound, usize::from(phase == Phase::Reading));
        } else if phase == Phase::Appending {
            context.count(Stat::EntryOvertaken);
            let margin = earlier.map_or(0, |append| (2 * append.margin + 1).min(ENTRIES_PER_APPEND_MAX));
            // Kafka gives -1 for a record that it had already, when the first acknowledgement was lost.
            let last_entry = entries.into_iter().max().filter(|&entry| entry >= 0);
            self.overtaken = last_entry.map(|last_entry| Overtaken { last_entry, margin });
        }
    }

    fn fail(&mut self, error: &Error, context: &mut Context) {
        if !std::mem::replace(&mut self.is_failing, true) {
            tracing::warn!("no snapshot is taken until this passes: {error}");
        }
        context.count(Stat::EntriesFailed);
        (self.phase, self.has_tried) = (Phase::MustRead(context.now() + RETRY_PAUSE), true);
    }
}
