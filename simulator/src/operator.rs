//! Whoever runs the table: trims it, and restores it when replicas refuse to start. Both use the real code.

use std::collections::BTreeSet;

use bytes::Bytes;
use kafkatable::snapshot::{Entry, Header, View, Writer};
use kafkatable_checker::State;
use kafkatable_log::{Admin, Append, Error, Log, Topic, Topics, snapshots};
use kafkatable_machine::StartFrom;
use kafkatable_maintenance::{JavaReplicas, Restore, Trim};
use rand::RngExt;

use crate::{
    Milestone, Promise,
    world::{Author, Backup, Sim, Store, World, sleep_ms},
};

/// The least time that a restore takes while a replica is loading its state.
const RESTORE_BESIDE_LOAD_MS: u64 = 5000;

/// Plans the trim of every shard. Returns whether there is anything to cut.
pub fn plan_trim(world: &mut World) -> bool {
    if world.restoring.is_some() || !world.cuts.is_empty() {
        return false;
    }
    for topics in world.topics.clone() {
        // It refuses when there are too few right snapshots, or a wrong one that a replica would load.
        match Trim::plan(&mut world.store.log(&topics), JavaReplicas::Ignore, &|_, _| {}) {
            Ok(trim) => world.cuts.extend(trim.into_iter().flat_map(|trim| trim.cuts)),
            Err(kafkatable_maintenance::Error::Trim(reason)) => {
                world.note(format_args!("the trim is refused: {reason}"))
            }
            Err(error) => world.violate(Promise::Maintenance, format!("the trim failed: {error}")),
        }
    }
    !world.cuts.is_empty()
}

pub async fn finish_trim(sim: &Sim) {
    while !sim.world().cuts.is_empty() {
        sim.delay(1..=1000).await;
        make_next_cut(&mut sim.world());
    }
}

pub fn make_next_cut(world: &mut World) {
    let Some(cut) = world.cuts.pop_front() else { return };
    world.note(format_args!("{} now starts at offset {}", cut.topic, cut.offsets.end));
    world.store.0.get_mut(&cut.topic).expect("a restore calls a trim off").trim(cut.offsets.end);
    world.mark_trouble(|_| true);
    world.changed.notify_waiters();
}

/// A replica has refused to start. If the log has lost records, the operator does as its message says.
pub fn hear_of_refusal(world: &mut World) {
    if world.damaged.is_none() || world.restoring.is_some() {
        return;
    }
    let is_whole = world.topics.iter().all(|topics| world.operations(topics.shard()).is_some_and(|log| log.start == 0));
    if is_whole && world.start_from == StartFrom::Newest && world.random.random_bool(0.5) {
        world.note(format_args!("the operator accepts the loss, with --from-snapshot none"));
        world.coverage.reach(Milestone::LossAccepted);
        world.start_from = StartFrom::Beginning;
    } else {
        order_restore(world);
    }
}

pub fn order_restore(world: &mut World) {
    if world.restoring.is_none() {
        world.restoring = Some(world.backup());
        world.changed.notify_waiters();
    }
}

/// Carries out each restore that is ordered. The replicas are not stopped for it.
pub async fn restore_on_order(sim: Sim) {
    loop {
        let backup = sim.until_some(|world| world.restoring.clone()).await;
        let Some(steps) = sim.with(|world| plan_restore(world, &backup)) else { return };
        sim.delay(1..=2000).await;
        while !carry_out(&sim, &steps, &backup).await {
            sim.world().coverage.reach(Milestone::RestoreRepeated);
        }
        sim.with(|world| {
            world.note(format_args!("the table has been restored"));
            world.coverage.reach(Milestone::Restored);
            world.restoring = None;
            world.mark_trouble(|_| true);
            world.changed.notify_waiters();
        });
    }
}

/// Returns false if a replica of the old table wrote to a new topic too early, so that the restore gave up.
async fn carry_out(sim: &Sim, steps: &[Step], backup: &Backup) -> bool {
    sim.with(|world| {
        world.note(format_args!("the operator deletes the table, and begins to restore it"));
        world.begin_era();
        (world.store, world.start_from) = (Store::default(), StartFrom::Newest);
        (world.damaged, world.last_restored) = (None, Some(backup.clone()));
    });
    sim.delay(1..=3000).await;
    // Nothing in a restored table's log ties it to its snapshot. So a replica that has just read the old table's first
    // snapshot can notice the change only as a pause or an outage, and those take a second or two to show.
    if sim.world().is_any_loading() {
        sleep_ms(RESTORE_BESIDE_LOAD_MS).await;
    }
    for (place, step) in steps.iter().enumerate() {
        sim.travel().await;
        let mut world = sim.world();
        let now_ms = world.now_ms();
        let offset = step.apply(&mut world.store, now_ms);
        world.changed.notify_waiters();
        // The restore uses up a topic's first offset by a write and a trim, and checks the write's offset.
        if matches!(steps.get(place + 1), Some(Step::Trim { .. })) && offset != Some(0) {
            world.note(format_args!("the restore fails, since someone else has written to the new table"));
            world.eras.last_mut().expect("there is always one").is_void = true;
            return false;
        }
    }
    true
}

/// Runs the real restore against an empty cluster, and has the checker compare its state with the old table's.
fn plan_restore(world: &mut World, backup: &Backup) -> Option<Vec<Step>> {
    let (all_topics, record_max_bytes) = (world.topics.clone(), world.setup.record_max_bytes);
    let mut export: Vec<_> = all_topics.iter().map(|topics| backup.store.log(topics)).collect();
    let restore =
        Restore { prefix: all_topics[0].prefix(), shards: None, from: StartFrom::Newest, progress: &|_, _| {} };
    let mut plan = Plan { store: Store::default(), record_max_bytes, steps: Vec::new() };
    if let Err(error) = restore.run(&mut export, &mut plan) {
        world.violate(Promise::Maintenance, error.to_string());
        return None;
    }
    for (topics, mut old) in all_topics.iter().zip(export) {
        let offset = old.span(Topic::Operations).ok()?.end - 1;
        let bytes = restored_state(&mut plan.store.log(topics), offset).expect("the restore has written a snapshot");
        let (replica, source) = ("restore".to_owned(), "the new table's first snapshot".to_owned());
        world.eras[backup.era].states.push(State { shard: topics.shard(), replica, source, is_final: false, bytes });
    }
    Some(plan.steps)
}

/// The keys and counters of a new table's snapshot, labelled with the offset of the old table that they stand for.
fn restored_state(log: &mut dyn Log, offset: i64) -> Option<Vec<u8>> {
    let mut state = None;
    let mut relabel = |view: View<'_>| {
        let mut writer = Writer::new(&Header { replica: "restore".to_owned(), offset, ..Header::default() });
        view.entries().flatten().for_each(|entry| match entry {
            Entry::Key(key, value) => writer.key(key, value),
            Entry::Client(client, counter) => writer.client(client, counter),
            Entry::LastRequest(..) => {}
        });
        state = Some(writer.finish());
    };
    for topic in [Topic::Snapshot, Topic::Parts] {
        let span = log.span(topic).ok()?;
        snapshots::scan(log, topic, span, &mut |found| found.view.into_iter().for_each(&mut relabel)).ok()?;
    }
    state
}

enum Step {
    Create { topic: String },
    Append { topic: String, record: Bytes },
    Trim { topic: String, offset: i64 },
}

impl Step {
    /// Returns the offset of an append.
    fn apply(&self, store: &mut Store, now_ms: u64) -> Option<i64> {
        match self {
            Self::Create { topic } => _ = store.0.entry(topic.clone()).or_default(),
            Self::Append { topic, record } => {
                return Some(store.0.get_mut(topic)?.push(Some(record.clone()), Author::Creator, now_ms));
            }
            Self::Trim { topic, offset } => {
                let partition = store.0.get_mut(topic)?;
                partition.trim(*offset);
                partition.audit_start = *offset;
            }
        }
        None
    }
}

/// Notes what a restore does, so that it can be done again with time passing in between.
struct Plan {
    store: Store,
    record_max_bytes: usize,
    steps: Vec<Step>,
}

impl Plan {
    fn take(&mut self, step: Step) -> Option<i64> {
        let offset = step.apply(&mut self.store, 0);
        self.steps.push(step);
        offset
    }
}

impl Append for Plan {
    fn record_max_bytes(&mut self, _: &str) -> Result<usize, Error> {
        Ok(self.record_max_bytes)
    }

    fn append(&mut self, topic: &str, record: &[u8]) -> Result<Option<i64>, Error> {
        Ok(self.take(Step::Append { topic: topic.to_owned(), record: Bytes::copy_from_slice(record) }))
    }
}

impl Admin for Plan {
    fn topic_names(&mut self) -> Result<BTreeSet<String>, Error> {
        Ok(self.store.names())
    }

    fn create_topics(&mut self, topics: &Topics, which: &[Topic]) -> Result<Vec<Topic>, Error> {
        let new: Vec<_> =
            which.iter().copied().filter(|&topic| !self.store.0.contains_key(topics.name(topic))).collect();
        new.iter().for_each(|&topic| _ = self.take(Step::Create { topic: topics.name(topic).to_owned() }));
        Ok(new)
    }

    fn trim(&mut self, topic: &str, offset: i64) -> Result<(), Error> {
        self.take(Step::Trim { topic: topic.to_owned(), offset });
        Ok(())
    }
}
