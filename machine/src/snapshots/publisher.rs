//! Decides which of our turns get a snapshot. One is published at a time.

use std::collections::VecDeque;

use kafkatable_log::Error;
use kafkatable_protocol::snapshot::{Header, Seal};

use super::budget::Budget;
use crate::{Config, Detail, Output, Snapshot, Stat, Table, Time, context::Context};

/// Frozen states that may wait for the one before. A turn that finds no room is skipped.
const WAITING_MAX: usize = 8;

pub struct Publisher {
    replica: String,
    every: i64,
    budget: Budget,
    waiting: VecDeque<Snapshot>,
    /// The offset of the snapshot that is being published, and when that began.
    publishing: Option<(i64, Time)>,
}

impl Publisher {
    pub fn new(config: &Config) -> Self {
        Self {
            replica: config.name.clone(),
            every: config.snapshot_every.get().into(),
            budget: Budget::new(config.snapshot_bytes_per_s),
            waiting: VecDeque::new(),
            publishing: None,
        }
    }

    /// The table stands at a turn of ours, which uses `entry`.
    pub fn take_turn(&mut self, entry: i64, table: &Table, context: &mut Context) {
        if !self.budget.allows(table.offset(), context.now()) {
            return context.count(Stat::SnapshotOverCap);
        }
        if self.waiting.len() >= WAITING_MAX {
            return context.count(Stat::SnapshotBusy);
        }
        let seal = Some(Seal { anchor: table.anchor(), every: self.every, abridged: false });
        let header = Header { replica: self.replica.clone(), offset: table.offset(), ordering_offset: entry, seal };
        self.waiting.push_back(Snapshot { header, image: table.freeze(), detail: Detail::Answers });
        self.publish_next(context);
    }

    pub fn published(&mut self, result: Result<(), Error>, bytes: usize, context: &mut Context) {
        let (offset, started) = self.publishing.take().expect("no snapshot was being published");
        self.budget.spend(offset, bytes, started);
        match result {
            Ok(()) => {
                context.count(Stat::SnapshotTaken);
                context.add(Stat::SnapshotBytes, bytes);
            }
            Err(error) => {
                context.count(Stat::SnapshotFailed);
                tracing::warn!("skipped the snapshot of offset {offset}: {error}");
            }
        }
        self.publish_next(context);
    }

    fn publish_next(&mut self, context: &mut Context) {
        while self.publishing.is_none()
            && let Some(snapshot) = self.waiting.pop_front()
        {
            // The ones before it may have used the budget up.
            if self.budget.allows(snapshot.header.offset, context.now()) {
                self.publishing = Some((snapshot.header.offset, context.now()));
                context.emit(Output::Publish(Box::new(snapshot)));
            } else {
                context.count(Stat::SnapshotOverCap);
            }
        }
    }
}
