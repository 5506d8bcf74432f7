//! The state that all tasks of a run share.

use std::{collections::VecDeque, fmt, ops::RangeInclusive, sync::Arc};

use bytes::Bytes;
use kafkatable::{Shard, snapshot};
use kafkatable_checker::State;
use kafkatable_log::{Topic, Topics};
use kafkatable_machine::{StartFrom, Status};
use kafkatable_maintenance::Cut;
use rand::{RngExt, SeedableRng};
use tokio::{sync::Notify, time::Instant};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Author, Era, Process, ProcessId, Store, store::Partition};
use crate::{
    Coverage, Fault, FaultKind, Promise, Scenario, Setup, Violation,
    scenario::{Random, log_uniform},
};

const PREFIX: &str = "sim.";
/// After so long without a fault, whatever a fault has set off is over.
const CALM_AFTER_MS: u64 = 20_000;

pub fn replica_name(replica: usize) -> String {
    format!("r{}", replica + 1)
}

/// An export, and the era that it is of.
#[derive(Clone)]
pub struct Backup {
    pub store: Store,
    pub era: usize,
}

pub struct World {
    pub setup: Setup,
    pub random: Random,
    origin: Instant,
    /// Rung when the log has grown, a fault has begun or ended, or a process has ended.
    pub changed: Arc<Notify>,

    /// By shard.
    pub topics: Vec<Topics>,
    pub store: Store,
    pub eras: Vec<Era>,
    pub processes: Vec<Process>,
    /// By replica, its newest process.
    pub newest: Vec<Option<ProcessId>>,
    /// By replica, how many snapshots it has written whole.
    pub published: Vec<u64>,

    /// The faults that are at work.
    pub active: Vec<Fault>,
    /// By replica, when a fault last struck it or ended.
    pub troubled_ms: Vec<Option<u64>>,
    pub is_healed: bool,

    /// The last export of a sound table, while the table's log and its snapshots may not fit together.
    pub damaged: Option<Backup>,
    /// The export that the operator is about to restore, or is restoring.
    pub restoring: Option<Backup>,
    /// The export that the table was last restored from.
    pub last_restored: Option<Backup>,
    pub start_from: StartFrom,
    /// What is left of the trim that is under way.
    pub cuts: VecDeque<Cut>,

    /// Whether a replica has started from a snapshot that has no saved answers.
    pub has_lost_answers: bool,
    /// How many streams of updates have been recorded, each as a watcher of its own.
    pub streams: u32,
    pub coverage: Coverage,
    pub trace: Xxh3Default,
    /// What has happened, if a story is to be told.
    pub notes: Option<Vec<(u64, String)>>,
    pub violation: Option<Violation>,
}

impl World {
    /// A world with an empty table.
    pub fn new(scenario: &Scenario, takes_notes: bool) -> Self {
        let (setup, mut store) = (scenario.setup.clone(), Store::default());
        let of_shard = |shard| Topics::new(PREFIX, setup.shape.kind, shard, &store.names()).expect("a legal prefix");
        let topics: Vec<_> = setup.shape.shards.all().map(of_shard).collect();
        for topics in &topics {
            for topic in Topic::ALL {
                let partition = store.0.entry(topics.name(topic).to_owned()).or_default();
                if topic == Topic::Snapshot {
                    partition.push(Some(snapshot::initial().into()), Author::Creator, 0);
                }
            }
        }
        Self {
            random: Random::seed_from_u64(scenario.noise),
            origin: Instant::now(),
            changed: Arc::default(),
            eras: vec![Era::begin(0, topics.len())],
            topics,
            store,
            processes: Vec::new(),
            newest: vec![None; setup.replicas()],
            published: vec![0; setup.replicas()],
            active: Vec::new(),
            troubled_ms: vec![None; setup.replicas()],
            is_healed: false,
            damaged: None,
            restoring: None,
            last_restored: None,
            start_from: StartFrom::Newest,
            cuts: VecDeque::new(),
            has_lost_answers: false,
            streams: setup.watchers as u32,
            coverage: Coverage::default(),
            trace: Xxh3Default::new(),
            notes: takes_notes.then(Vec::new),
            violation: None,
            setup,
        }
    }

    pub fn now_ms(&self) -> u64 {
        self.origin.elapsed().as_millis() as u64
    }

    pub fn era(&self) -> usize {
        self.eras.len() - 1
    }

    pub fn note(&mut self, what: fmt::Arguments<'_>) {
        if self.notes.is_some() && self.violation.is_none() {
            let now_ms = self.now_ms();
            self.notes.iter_mut().for_each(|notes| notes.push((now_ms, what.to_string())));
        }
    }

    /// Ends the run. Only the first violation counts, since others may follow from it.
    pub fn violate(&mut self, promise: Promise, detail: String) {
        self.note(format_args!("{detail}"));
        self.violation.get_or_insert(Violation { promise, detail });
        self.changed.notify_waiters();
    }

    pub fn draw_ms(&mut self, range: RangeInclusive<u64>) -> u64 {
        log_uniform(&mut self.random, range)
    }

    /// How long a message takes when nothing is wrong.
    pub fn latency_ms(&mut self) -> u64 {
        self.random.random_range(1..=3)
    }

    pub fn is_active(&self, replica: usize, kind: FaultKind) -> bool {
        self.active.iter().any(|fault| fault.kind == kind && fault.strikes(replica))
    }

    /// Whether a fault of this kind is at work on the replica, and takes effect this time.
    pub fn suffers(&mut self, replica: usize, kind: FaultKind, chance: f64) -> bool {
        let suffers = self.is_active(replica, kind) && self.random.random_bool(chance);
        if suffers {
            self.coverage.hit(kind);
        }
        suffers
    }

    pub fn is_cut_from_kafka(&self, replica: usize) -> bool {
        self.active.iter().any(|fault| fault.cuts_from_kafka(replica))
    }

    pub fn mark_trouble(&mut self, is_struck: impl Fn(usize) -> bool) {
        let now_ms = self.now_ms();
        (0..self.troubled_ms.len()).filter(|&replica| is_struck(replica)).for_each(|replica| {
            self.troubled_ms[replica] = Some(now_ms);
        });
    }

    /// Whether no fault can explain any trouble of this replica.
    pub fn is_calm(&self, replica: usize) -> bool {
        self.troubled_ms[replica].is_none_or(|ms| ms + CALM_AFTER_MS < self.now_ms())
            && self.active.iter().all(|fault| !fault.strikes(replica))
            && self.damaged.is_none()
            && self.restoring.is_none()
    }

    pub fn topics_of(&self, replica: usize) -> &Topics {
        &self.topics[self.setup.shard_of(replica).index()]
    }

    /// `None` while it does not exist.
    pub fn operations(&self, shard: Shard) -> Option<&Partition> {
        self.store.0.get(self.topics[shard.index()].name(Topic::Operations))
    }

    /// Returns the record's offset, or `None` if the topic does not exist.
    pub fn write(&mut self, shard: Shard, topic: Topic, value: Option<Bytes>, author: Author) -> Option<i64> {
        let now_ms = self.now_ms();
        let offset = self.store.0.get_mut(self.topics[shard.index()].name(topic))?.push(value, author, now_ms);
        if topic == Topic::Operations {
            self.changed.notify_waiters();
        }
        Some(offset)
    }

    /// The process that is listening at a replica's address.
    pub fn running(&self, replica: usize) -> Option<ProcessId> {
        self.newest[replica].filter(|id| self.processes[id.0].is_alive())
    }

    pub fn is_serving(&self, replica: usize) -> bool {
        self.running(replica).is_some_and(|id| self.processes[id.0].machine.status() == Status::Serving)
    }

    /// Whether some replica has read a snapshot, and has not fetched from the log since.
    pub fn is_any_loading(&self) -> bool {
        self.processes.iter().any(|process| process.is_alive() && process.loads > process.loads_followed)
    }

    /// Has the checker verify the process's state, if it has one.
    pub fn audit(&mut self, id: ProcessId) {
        let Process { replica, ref machine, era, .. } = self.processes[id.0];
        if machine.table().offset() >= 0 {
            let source = format!("its state at {:.3} s", self.now_ms() as f64 / 1e3);
            let (shard, bytes) = (self.setup.shard_of(replica), machine.debug_state().encode());
            self.eras[era].states.push(State { shard, replica: replica_name(replica), source, is_final: false, bytes });
        }
    }

    /// Its clients find their connections broken.
    pub fn end_process(&mut self, id: ProcessId) {
        let process = &mut self.processes[id.0];
        if process.outputs.take().is_some() {
            process.waiters.clear();
            self.coverage.add_machine(process.machine.stats());
            self.audit(id);
            self.changed.notify_waiters();
        }
    }

    /// An export of the table as it is, or else of the last sound one.
    pub fn backup(&self) -> Backup {
        self.damaged.clone().unwrap_or_else(|| Backup { store: self.store.clone(), era: self.era() })
    }

    /// The log is about to lose records. A reader is not told if it is in no state to hear.
    pub fn begin_era(&mut self) {
        let (now_ms, era) = (self.now_ms(), self.era());
        self.eras[era].store = Some(self.store.clone());
        self.eras.push(Era::begin(now_ms, self.topics.len()));
        self.cuts.clear();
        self.mark_trouble(|_| true);
        for replica in 0..self.newest.len() {
            let Some(id) = self.running(replica) else { continue };
            let process = &mut self.processes[id.0];
            let is_long_cut =
                |fault: &Fault| fault.cuts_from_kafka(replica) && fault.at_ms.max(process.slow_until_ms) + 250 < now_ms;
            let is_cut = self.active.iter().any(is_long_cut);
            let is_paused = process.last_step_ms + 1100 < now_ms;
            process.hears_of_change = !(is_paused || (is_cut && process.machine.status() == Status::KafkaAway));
            (process.reader_stuck_at, process.excused_ms) = (None, now_ms);
        }
        self.changed.notify_waiters();
    }
}
