//! Snapshot turns: staying in the ordering queue, and publishing when an entry of ours comes up.
//!
//! Only this replica writes its name, so it learns its entries from Kafka's acknowledgements and need not follow the
//! ordering topic. An append that failed but landed costs one snapshot. Both topics are written on threads of their
//! own, so applying waits for neither.

use std::{
    collections::BTreeSet,
    iter,
    sync::{
        Arc,
        mpsc::{self, Receiver, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use kafkatable::{
    snapshot::{Header, Seal, Writer},
    wire::{Snapshot, SnapshotOrdering},
};
use kafkatable_kafka::{Acks, Producer, Settings};
use kafkatable_log::{Topic, Topics};
use parking_lot::{Condvar, Mutex};
use prost::Message;

use crate::{bug::Bug, replica::Replica, state::State};

const SNAPSHOT_GAP_MIN: Duration = Duration::from_millis(50);
const RETRY_DELAY: Duration = Duration::from_millis(20);

pub struct Turns {
    replica: Arc<Replica>,
    queue: Arc<Queue>,
    /// The offset of the next turn. `None` in replay, whose turns publish and append nothing.
    next_turn: Option<i64>,
    publisher: SyncSender<State>,
    last_taken: Option<Instant>,
}

struct Queue {
    places: Mutex<Places>,
    moved: Condvar,
}

struct Places {
    /// The entry that the next turn uses.
    next: Option<i64>,
    own: BTreeSet<i64>,
}

impl Places {
    /// The next turn's entry, if none of ours lies at or after it.
    fn unreached(&self) -> Option<i64> {
        self.next.filter(|next| self.own.last().is_none_or(|last| last < next))
    }
}

impl Turns {
    /// `own` are the entries that this replica's name has from before a restart.
    pub fn start(replica: &Arc<Replica>, settings: &Settings, topics: &Topics, own: BTreeSet<i64>) -> Result<Self> {
        let queue = Arc::new(Queue { places: Mutex::new(Places { next: None, own }), moved: Condvar::new() });
        let ordering = Producer::new(settings, topics.name(Topic::Ordering), Acks::Offsets)?;
        let entry = SnapshotOrdering { replica_id: replica.config.name.clone(), ..Default::default() }.encode_to_vec();
        let kept = Arc::clone(&queue);
        thread::spawn(move || stay_in_queue(&kept, ordering, &entry));

        let snapshots = Producer::new(settings, topics.name(Topic::Snapshot), Acks::ErrorsOnly)?;
        // With no room in the channel, a turn is skipped while the last snapshot is still on its way.
        let (publisher, states) = mpsc::sync_channel(0);
        let author = Arc::clone(replica);
        thread::spawn(move || publish(&author, snapshots, &states));
        Ok(Self { replica: Arc::clone(replica), queue, next_turn: None, publisher, last_taken: None })
    }

    /// Takes part in the turns after `offset`.
    pub fn join(&mut self, offset: i64) {
        let every = self.replica.config.snapshot_every;
        let since_turn = if self.replica.has(Bug::CountsTurnsFromStart) { 0 } else { offset.rem_euclid(every) };
        self.await_turn(offset - since_turn + every);
    }

    pub fn leave(&mut self) {
        self.next_turn = None;
    }

    /// Call this at every offset.
    pub fn reach(&mut self, offset: i64) {
        if self.next_turn != Some(offset) {
            return;
        }
        let every = self.replica.config.snapshot_every;
        let is_ours = self.queue.places.lock().own.contains(&(offset / every));
        self.await_turn(offset + every);
        if is_ours && self.last_taken.is_none_or(|last| last.elapsed() >= SNAPSHOT_GAP_MIN) {
            self.last_taken = Some(Instant::now());
            _ = self.publisher.try_send(State { offset, ..self.replica.copy_state() });
        }
    }

    fn await_turn(&mut self, offset: i64) {
        self.next_turn = Some(offset);
        let entry = offset / self.replica.config.snapshot_every;
        let mut places = self.queue.places.lock();
        places.next = Some(entry);
        places.own = places.own.split_off(&entry);
        self.queue.moved.notify_one();
    }
}

fn stay_in_queue(queue: &Queue, mut producer: Producer, entry: &[u8]) {
    producer.warm_up();
    let mut count = 1;
    loop {
        queue.moved.wait_while(&mut queue.places.lock(), |places| places.unreached().is_none());
        count = match producer.append(iter::repeat_n(entry, count)) {
            Ok(offsets) => {
                let mut places = queue.places.lock();
                places.own.extend(&offsets);
                // Only a fresh acknowledgement tells how far the topic's end lies behind the turns.
                let shortfall = places.unreached().zip(offsets.last()).map(|(next, last)| next - last);
                shortfall.map_or(1, |shortfall| shortfall as usize)
            }
            Err(error) => {
                eprintln!("{error}");
                thread::sleep(RETRY_DELAY);
                1
            }
        };
    }
}

fn publish(replica: &Replica, mut producer: Producer, states: &Receiver<State>) {
    producer.warm_up();
    for mut state in states {
        if replica.has(Bug::CopiesWhileApplying) {
            state = State { offset: state.offset, ..replica.copy_state() };
        }
        if replica.has(Bug::PublishesNoCounters) {
            state.counters.clear();
        }
        let snapshot = replica.snapshot_of(state);
        let record = match replica.has(Bug::SavesNoAnswers) {
            true => sealed(&snapshot, replica.config.snapshot_every),
            false => snapshot.encode_to_vec(),
        };
        if let Err(error) = producer.append([record]) {
            eprintln!("{error}");
        }
    }
}

/// A snapshot of counters with the seal of ours, which promises that it holds the clients' last answers.
fn sealed(snapshot: &Snapshot, every: i64) -> Vec<u8> {
    let mut writer = Writer::new(&Header {
        replica: snapshot.replica_id.clone(),
        offset: snapshot.operations_offset,
        ordering_offset: snapshot.snapshot_ordering_offset,
        seal: Some(Seal { every, ..Seal::default() }),
    });
    snapshot.table.iter().for_each(|(key, &count)| writer.key(key, kafkatable::Value::Count(count)));
    snapshot.client_counters.iter().for_each(|(client, &counter)| writer.client(client, counter));
    writer.finish()
}
