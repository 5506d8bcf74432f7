//! After the last fault has healed: plays the edge cases, and gathers the evidence for `liveness` and the final states.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use kafkatable::snapshot::View;
use kafkatable_kafka::ClusterLog;
use kafkatable_loadgen::{Load, Prober, Replicas, Watchers};
use kafkatable_log::{Topic, snapshots::Backwards};
use kafkatable_runfolder::Healed;

use crate::{Error, cluster::LocalCluster};

/// Beyond the entries that are queued already, each replica gets this many turns before a snapshot is due.
const TURNS_PER_REPLICA: i64 = 4;
/// Turns that are further apart than this are not waited for.
const FILL_MAX_RECORDS: i64 = 1_000_000;

/// Where the topics ended when the last fault had healed.
#[derive(Clone, Copy, Default)]
pub struct TopicEnds {
    operations: i64,
    snapshots: [i64; 2],
    follows_fault: bool,
}

const SNAPSHOT_TOPICS: [Topic; 2] = [Topic::Snapshot, Topic::Parts];

impl TopicEnds {
    pub fn after_fault(cluster: &LocalCluster<'_>) -> Result<Self, Error> {
        let snapshots = [cluster.end_of(SNAPSHOT_TOPICS[0])?, cluster.end_of(SNAPSHOT_TOPICS[1])?];
        Ok(Self { snapshots, operations: cluster.end_of(Topic::Operations)?, follows_fault: true })
    }
}

pub fn converge(
    cluster: &mut LocalCluster<'_>,
    load: &Load,
    healed_at: TopicEnds,
    watchers: Option<&mut Watchers>,
) -> Result<Healed, Error> {
    let deadline = cluster.setup.liveness_deadline;
    let ready = cluster.await_ready(&cluster.taking_part(), deadline, "with no fault at work")?;
    let targets = ready.iter().map(|&place| cluster.members[place].direct_target()).collect();
    let replicas = Replicas { targets, tls: None };
    // Before the probes, whose writes these watchers then have to be told of.
    if let Some(watchers) = watchers {
        watchers.watch_each_alone(&replicas);
    }
    let mut prober = Prober::create(load, replicas, &cluster.own_folder(), cluster.clock, deadline)?;
    let all_answer = cluster.runtime.block_on(prober.ask_and_play_small_cases())?;
    let snapshot_due = if all_answer { await_snapshots(cluster, &mut prober, healed_at)? } else { None };
    // Only now, because long names could make snapshots too large for a replica that cannot publish them in parts.
    cluster.runtime.block_on(prober.play_large_cases())?;
    cluster.inspect()?;

    let final_log_end = cluster.end_of(Topic::Operations)?;
    let started = Instant::now();
    for place in cluster.taking_part() {
        while let Some(state) = cluster.state_of(place) {
            let lags = View::parse(&state).is_ok_and(|view| view.header.offset < final_log_end - 1);
            if !lags || started.elapsed() > deadline {
                cluster.own_folder().write_state(&cluster.members[place].name, None, &state)?;
                break;
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(Healed {
        deadline_s: deadline.as_secs_f64(),
        log_end: healed_at.operations,
        snapshot_due,
        final_log_end,
        probe_attempts: Some(prober.attempts()),
        edge_cases: prober.edge_cases(),
    })
}

/// Adds traffic until each replica has published a snapshot since the last fault healed. Returns the log's end if one
/// has not, though it had enough turns and the whole deadline.
fn await_snapshots(
    cluster: &LocalCluster<'_>,
    prober: &mut Prober,
    healed_at: TopicEnds,
) -> Result<Option<i64>, Error> {
    let mut silent: BTreeSet<_> =
        cluster.taking_part().into_iter().map(|place| cluster.members[place].name.clone()).collect();
    let (every, spare_turns) = (i64::from(cluster.setup.snapshot_every.get()), TURNS_PER_REPLICA * silent.len() as i64);
    let mut log = cluster.log();
    remove_authors(&mut log, healed_at, usize::MAX, &mut silent)?;

    let end = cluster.end_of(Topic::Operations)?;
    let due = (cluster.end_of(Topic::Ordering)?.max(end / every) + spare_turns) * every;
    // A short run without faults is not stretched just to see a snapshot.
    let is_owed = healed_at.follows_fault || end / every >= spare_turns;
    if silent.is_empty() || !is_owed || due - end > FILL_MAX_RECORDS {
        return Ok(None);
    }
    let (started, enough) = (Instant::now(), AtomicBool::new(false));
    let deadline = cluster.setup.liveness_deadline;
    let all_answer = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut result = Ok(());
            while result.is_ok()
                && !silent.is_empty()
                && started.elapsed() < deadline
                && !enough.load(Ordering::Relaxed)
            {
                thread::sleep(Duration::from_millis(30));
                result = remove_authors(&mut log, healed_at, 3, &mut silent);
            }
            enough.store(true, Ordering::Relaxed);
            result
        });
        // Few enough that no turn is skipped for load.
        let clients = (every / 200).clamp(1, 64) as usize;
        let filled = cluster.runtime.block_on(prober.fill(clients, || enough.load(Ordering::Relaxed)));
        enough.store(true, Ordering::Relaxed);
        watcher.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok::<_, Error>(filled?)
    })?;
    let end = cluster.end_of(Topic::Operations)?;
    Ok((all_answer && !silent.is_empty() && end >= due).then_some(end))
}

/// Removes from `silent` the authors of snapshots since `healed_at`, looking back through `windows` at most.
fn remove_authors(
    log: &mut ClusterLog,
    healed_at: TopicEnds,
    windows: usize,
    silent: &mut BTreeSet<String>,
) -> Result<(), Error> {
    for (topic, since) in SNAPSHOT_TOPICS.into_iter().zip(healed_at.snapshots) {
        if silent.is_empty() {
            break;
        }
        Backwards::new(log, topic)?.search(log, since, windows, &mut |found| {
            if let Some(view) = found.view.ok().filter(|view| view.header.offset >= healed_at.operations) {
                silent.remove(&view.header.replica);
            }
            silent.is_empty()
        })?;
    }
    Ok(())
}
