//! One life of a replica: its machine, and what the simulator knows about it that it does not know itself.

use std::{collections::BTreeMap, time::Duration};

use kafkatable_machine::{Answer, CallId, Machine, Output, Refusal, Time};
use tokio::sync::{mpsc, oneshot};

/// Processes are numbered in the order in which they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessId(pub usize);

/// What a machine can have open at Kafka, once each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Load,
    Span,
    Append,
    Entries,
    Publish,
}

/// A call or a read. A read gets no answer.
pub struct Waiter {
    pub since: Time,
    pub is_read: bool,
    pub reply: oneshot::Sender<Result<Option<Answer>, Refusal>>,
}

pub struct Process {
    pub replica: usize,
    pub machine: Machine,
    /// To the task that carries them out, each with the process's era at the time. `None` once it has ended.
    pub outputs: Option<mpsc::UnboundedSender<(Output, usize)>>,
    pub waiters: BTreeMap<CallId, Waiter>,
    pub calls_made: u64,
    pub open: Vec<Request>,
    pub flush_at: Option<Time>,
    /// Without those that answer a broken connection.
    pub seeks_since_tick: u32,

    pub born_ms: u64,
    pub clock_ahead_ms: u64,
    pub last_step_ms: u64,
    /// The era in which it last loaded a state or fetched a record that it applied.
    pub era: usize,
    /// The era in which it last began to load a state, unless a restore was under way or had outdated its flags.
    pub loaded_in_era: Option<usize>,
    /// How often it has loaded a state, and up to which of those its reader has then reached the log.
    pub loads: u32,
    pub loads_followed: u32,
    /// The hash of all records that its state stands for.
    pub chain: u64,
    /// When it last had no means to know that it was behind, or did not claim to serve.
    pub excused_ms: u64,
    /// When its last slow fetch ends.
    pub slow_until_ms: u64,
    /// When it was last asked for something that takes a write.
    pub asked_ms: u64,

    /// Rises when its connections to Kafka are made anew.
    pub connection: u64,
    /// Where the log of the deposed leader ends that its reader is waiting at.
    pub reader_stuck_at: Option<i64>,
    pub is_producer_stuck: bool,
    /// Whether its reader is told when the log next turns out to have changed.
    pub hears_of_change: bool,
}

impl Process {
    pub fn new(replica: usize, machine: Machine, outputs: mpsc::UnboundedSender<(Output, usize)>, now_ms: u64) -> Self {
        Self {
            replica,
            machine,
            outputs: Some(outputs),
            waiters: BTreeMap::new(),
            calls_made: 0,
            open: Vec::new(),
            flush_at: None,
            seeks_since_tick: 0,
            born_ms: now_ms,
            clock_ahead_ms: 0,
            last_step_ms: now_ms,
            era: 0,
            loaded_in_era: None,
            loads: 0,
            loads_followed: 0,
            chain: 0,
            excused_ms: now_ms,
            slow_until_ms: 0,
            asked_ms: now_ms,
            connection: 0,
            reader_stuck_at: None,
            is_producer_stuck: false,
            hears_of_change: true,
        }
    }

    pub fn is_alive(&self) -> bool {
        self.outputs.is_some()
    }

    /// What its own clock shows.
    pub fn time(&self, now_ms: u64) -> Time {
        Time(Duration::from_millis(now_ms - self.born_ms + self.clock_ahead_ms))
    }

    pub fn reconnect(&mut self) {
        (self.connection, self.reader_stuck_at, self.is_producer_stuck) = (self.connection + 1, None, false);
    }
}
