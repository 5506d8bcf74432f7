//! Encodes and publishes snapshots, away from the threads that serve.

use std::{
    sync::{Arc, mpsc},
    time::Instant,
};

use kafkatable::snapshot::{self, Header, RECORD_MAX_BYTES, Seal};
use kafkatable_kafka::{Acks, Cluster, Producer};
use kafkatable_log::{Error, Topic, Topics};
use parking_lot::Mutex;

use super::budget::Budget;
use crate::{
    shared::Shared,
    table::{Detail, Image, Table},
};

/// Frozen views that may wait for the publisher. A turn that finds no room is skipped.
const WAITING_MAX: usize = 8;

/// The follower's side: it only freezes the table.
pub struct Turns {
    shared: Arc<Shared>,
    budget: Arc<Mutex<Budget>>,
    jobs: mpsc::SyncSender<(i64, Image)>,
}

pub struct Publisher {
    budget: Arc<Mutex<Budget>>,
    jobs: mpsc::Receiver<(i64, Image)>,
    outlet: Outlet,
}

pub fn new(shared: &Arc<Shared>, cluster: &Arc<Cluster>, topics: &Topics) -> Result<(Turns, Publisher), Error> {
    let budget = Arc::new(Mutex::new(Budget::new(shared.config.snapshot_bytes_per_s, Instant::now())));
    let (sender, jobs) = mpsc::sync_channel(WAITING_MAX);
    let turns = Turns { shared: Arc::clone(shared), budget: Arc::clone(&budget), jobs: sender };
    Ok((turns, Publisher { budget, jobs, outlet: Outlet::new(cluster, topics)? }))
}

impl Turns {
    /// The table stands at a turn, which uses `entry`.
    pub fn take(&self, entry: i64, table: &Table) {
        if !self.shared.queue.pass(entry) {
            return;
        }
        let allowed = self.budget.lock().allows(table.offset(), Instant::now());
        if !allowed || self.jobs.try_send((entry, table.freeze())).is_err() {
            self.shared.metrics.snapshots_skipped.inc();
        }
    }
}

impl Publisher {
    /// Ends when the follower does.
    pub fn run(mut self, shared: &Shared) -> Result<(), crate::Error> {
        let (config, metrics) = (&shared.config, &shared.metrics);
        self.outlet.whole.warm_up();
        for (ordering_offset, image) in self.jobs {
            let started = Instant::now();
            if !self.budget.lock().allows(image.offset, started) {
                metrics.snapshots_skipped.inc();
                continue;
            }
            let seal = Seal { anchor: image.anchor, every: config.snapshot_every.get().into(), abridged: false };
            let header =
                Header { replica: config.name.clone(), offset: image.offset, ordering_offset, seal: Some(seal) };
            let encoded = self.outlet.encode(&image, &header, Detail::Answers);
            drop(image);
            let bytes = encoded.bytes();
            self.budget.lock().spend(header.offset, bytes, started);
            match self.outlet.publish(encoded) {
                Ok(()) => {
                    metrics.snapshots_taken.inc();
                    metrics.snapshot_bytes.inc_by(bytes as u64);
                }
                Err(error) => {
                    metrics.snapshots_skipped.inc();
                    tracing::warn!("skipped the snapshot of offset {}: {error}", header.offset);
                }
            }
        }
        Ok(())
    }
}

/// A snapshot as it goes to Kafka.
pub struct Encoded {
    offset: i64,
    /// For the snapshot topic: all of it if that fits, else what Java replicas read if that fits.
    record: Option<Vec<u8>>,
    /// All of it, if that does not fit one record.
    in_parts: Option<Vec<u8>>,
}

impl Encoded {
    fn bytes(&self) -> usize {
        self.record.iter().chain(&self.in_parts).map(Vec::len).sum()
    }
}

pub struct Outlet {
    whole: Producer,
    /// Made on first use, which most tables never come to.
    parts: Option<Producer>,
    cluster: Arc<Cluster>,
    parts_topic: String,
}

impl Outlet {
    pub fn new(cluster: &Arc<Cluster>, topics: &Topics) -> Result<Self, Error> {
        let whole = Producer::fitted(cluster, topics.name(Topic::Snapshot), Acks::ErrorsOnly)?;
        Ok(Self { whole, parts: None, cluster: Arc::clone(cluster), parts_topic: topics.name(Topic::Parts).to_owned() })
    }

    pub fn encode(&self, image: &Image, header: &Header, detail: Detail) -> Encoded {
        let (whole, limit_bytes) = (image.encode(header, detail), RECORD_MAX_BYTES.min(self.whole.record_max_bytes()));
        if whole.len() <= limit_bytes {
            return Encoded { offset: header.offset, record: Some(whole), in_parts: None };
        }
        let abridged = Header { seal: header.seal.map(|seal| Seal { abridged: true, ..seal }), ..header.clone() };
        // Its checksum comes on top.
        let record = image.encode_within(&abridged, Detail::Counters, limit_bytes.saturating_sub(16));
        Encoded { offset: header.offset, record, in_parts: Some(whole) }
    }

    pub fn publish(&mut self, snapshot: Encoded) -> Result<(), Error> {
        if let Some(bytes) = snapshot.in_parts {
            let producer = match &mut self.parts {
                Some(producer) => producer,
                absent => absent.insert(Producer::fitted(&self.cluster, &self.parts_topic, Acks::ErrorsOnly)?),
            };
            // One at a time, so that the broker serves operations in between.
            snapshot::split_within(bytes.into(), snapshot.offset, producer.record_max_bytes())
                .try_for_each(|part| producer.append([part]).map(drop))?;
        }
        self.whole.append(snapshot.record).map(drop)
    }
}
