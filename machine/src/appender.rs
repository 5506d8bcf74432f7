//! Decides when the waiting calls' records are written to the operations topic, and notices when writes fail.
//!
//! One batch is in flight at a time, and the next holds all that arrived meanwhile. A request costs Kafka far more
//! than a record does, so the next also waits a moment for the clients that are just being answered: until it holds as
//! many calls as were waiting, and never longer than the last write took. So a lone call leaves at once, and batches
//! grow with the load, with no linger to tune.

use std::time::Duration;

use bytes::Bytes;
use kafkatable_log::Error;

use crate::{
    Output, Stat, Time,
    barrier::{Barrier, Barriers},
    context::Context,
};

const GATHER_MAX: Duration = Duration::from_millis(2);
/// After a failed write, a barrier is written this often until one comes back.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Whatever comes next leaves at once.
    Idle,
    /// A flush is set for a moment from now, and is brought forward once there are so many records.
    Gathering {
        wanted: usize,
    },
    /// A flush is set for now.
    Due,
    Writing {
        since: Time,
    },
}

pub struct Appender {
    phase: Phase,
    unwritten: Vec<Bytes>,
    unwritten_bytes: usize,
    /// The most calls that have waited at once since the last batch left.
    peak: usize,
    barriers: Barriers,
    /// While a write has failed and no barrier has come back since, the earliest time for the next one.
    next_probe: Option<Time>,
}

impl Appender {
    pub fn new(barriers: Barriers) -> Self {
        Self { phase: Phase::Idle, unwritten: Vec::new(), unwritten_bytes: 0, peak: 0, barriers, next_probe: None }
    }

    /// How many records are not written yet, and their bytes.
    pub fn backlog(&self) -> (usize, usize) {
        (self.unwritten.len(), self.unwritten_bytes)
    }

    pub fn is_failing(&self) -> bool {
        self.next_probe.is_some()
    }

    /// Queues the record of a call, with which `waiting` calls now wait.
    pub fn push(&mut self, record: Bytes, waiting: usize, context: &mut Context) {
        self.unwritten_bytes += record.len();
        self.unwritten.push(record);
        self.peak = self.peak.max(waiting);
        match self.phase {
            Phase::Idle => self.flush_now(context),
            Phase::Gathering { wanted } if self.unwritten.len() >= wanted => self.flush_now(context),
            _ => {}
        }
    }

    /// Drops the unwritten records, whose calls have failed.
    pub fn discard(&mut self) {
        self.unwritten.clear();
        self.unwritten_bytes = 0;
    }

    /// Has a barrier written, which will be later than every record that is in the log now.
    pub fn ask_for_barrier(&mut self, context: &mut Context) -> Barrier {
        if self.phase == Phase::Idle {
            self.flush_now(context);
        }
        self.barriers.ask()
    }

    pub fn has_returned(&self, barrier: Barrier) -> bool {
        self.barriers.has_returned(barrier)
    }

    /// Notes a barrier that has been applied. One of our own shows that writes work.
    pub fn note_barrier(&mut self, record: &[u8], context: &mut Context) {
        if self.barriers.note(record) && self.next_probe.take().is_some() {
            context.count(Stat::WritesRecovered);
        }
    }

    /// Kafka answers, so if writes have been failing, it is worth trying one.
    pub fn probe(&mut self, context: &mut Context) {
        if self.next_probe.is_some_and(|next| next <= context.now()) {
            self.next_probe = Some(context.now() + PROBE_INTERVAL);
            self.ask_for_barrier(context);
        }
    }

    pub fn flush(&mut self, waiting: usize, context: &mut Context) {
        assert!(matches!(self.phase, Phase::Gathering { .. } | Phase::Due), "no flush was asked for");
        let mut batch = std::mem::take(&mut self.unwritten);
        batch.extend(self.barriers.take());
        if batch.is_empty() {
            self.phase = Phase::Idle;
            return;
        }
        (self.phase, self.unwritten_bytes, self.peak) = (Phase::Writing { since: context.now() }, 0, waiting);
        context.emit(Output::Append(batch));
    }

    pub fn appended(&mut self, result: Result<(), Error>, context: &mut Context) {
        let Phase::Writing { since } = self.phase else { panic!("no batch was being written") };
        let now = context.now();
        if let Err(error) = result {
            tracing::warn!("calls fail until a write succeeds again: {error}");
            context.count(Stat::AppendFailed);
            self.next_probe.get_or_insert(now);
        }
        if self.unwritten.len() >= self.peak {
            return self.flush_now(context);
        }
        self.phase = Phase::Gathering { wanted: self.peak };
        context.emit(Output::FlushAt(now + GATHER_MAX.min(now - since)));
    }

    fn flush_now(&mut self, context: &mut Context) {
        self.phase = Phase::Due;
        context.emit(Output::FlushAt(context.now()));
    }
}
