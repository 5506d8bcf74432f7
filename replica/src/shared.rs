//! What the replica's threads share, and whether it may serve.

use std::sync::OnceLock;

use parking_lot::{Condvar, Mutex};
use tokio::{
    runtime::Handle,
    sync::{Notify, watch},
};

use crate::{
    Config,
    barrier::{Barrier, Barriers},
    calls::Calls,
    live::Feed,
    metrics::Metrics,
    snapshots::{queue::Queue, schedule::Schedule},
    table::Table,
};

pub struct Shared {
    pub config: Config,
    pub core: Mutex<Core>,
    /// The runtime that serves the calls.
    pub server: Handle,
    /// Rung by the call that fills a batch, and passed on to the appender once the calls that came with it are in.
    pub batch_filled: Notify,
    pub batch_ready: Condvar,
    /// Known once Kafka has been reached, if it tells.
    pub cluster_id: OnceLock<String>,
    pub queue: Queue,
    pub feed: Feed,
    pub metrics: Metrics,
    pub status: watch::Sender<Status>,
}

/// One lock covers all of it, so that no call can slip in between its record and its answer.
pub struct Core {
    pub table: Table,
    pub calls: Calls,
    pub barriers: Barriers,
    /// The longest record that the operations topic takes.
    pub record_max_bytes: usize,
    pub schedule: Schedule,
    pub condition: Condition,
}

#[derive(Clone, Copy, Default)]
pub struct Condition {
    pub caught_up: bool,
    /// Whether it has tried once to get into the snapshot queue.
    pub queued: bool,
    pub kafka_away: bool,
    /// Whether a write has failed, and no barrier has come back since.
    pub write_failed: bool,
    pub behind: bool,
    pub stopping: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Recovering,
    Serving,
    KafkaAway,
    WritesFail,
    Behind,
    Stopping,
}

impl Condition {
    pub fn status(self) -> Status {
        match self {
            Self { stopping: true, .. } => Status::Stopping,
            Self { kafka_away: true, .. } => Status::KafkaAway,
            Self { caught_up: false, .. } | Self { queued: false, .. } => Status::Recovering,
            Self { write_failed: true, .. } => Status::WritesFail,
            Self { behind: true, .. } => Status::Behind,
            _ => Status::Serving,
        }
    }
}

impl Shared {
    pub fn new(config: Config) -> Self {
        let schedule = Schedule::new(config.snapshot_every, -1, -1);
        Self {
            core: Mutex::new(Core {
                table: Table::new(config.kind),
                calls: Calls::default(),
                barriers: Barriers::new(config.kind, config.shard, rand::random()),
                record_max_bytes: usize::MAX,
                schedule,
                condition: Condition::default(),
            }),
            config,
            server: Handle::current(),
            batch_filled: Notify::new(),
            batch_ready: Condvar::new(),
            cluster_id: OnceLock::new(),
            queue: Queue::default(),
            feed: Feed::default(),
            metrics: Metrics::default(),
            status: watch::Sender::new(Status::Recovering),
        }
    }

    pub fn ask_for_barrier(&self) -> Barrier {
        let barrier = self.core.lock().barriers.ask();
        self.batch_ready.notify_one();
        barrier
    }

    /// Changes the condition. Waiting calls fail unless their records can still be expected back.
    pub fn update(&self, change: impl FnOnce(&mut Condition)) {
        let mut core = self.core.lock();
        change(&mut core.condition);
        let Condition { kafka_away, write_failed, behind, caught_up, .. } = core.condition;
        if kafka_away || write_failed || behind || !caught_up {
            core.calls.fail_all();
        }
        let status = core.condition.status();
        if self.status.send_if_modified(|known| std::mem::replace(known, status) != status) && status == Status::Serving
        {
            tracing::info!("serving from offset {}", core.table.offset());
        }
    }
}
