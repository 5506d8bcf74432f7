//! A run from start to end: build the cluster, drive it through the faults, let it converge, and keep the evidence.

use std::thread;

use kafkatable_loadgen::{Load, Progress, Replicas, drive};
use kafkatable_runfolder::{Clock, FORMAT, Generator, Run, RunFolder};
use tokio_util::sync::CancellationToken;

use crate::{Error, FaultKind, Setup, backend::Backend, cluster::LocalCluster, shard_run::RunningShard};

pub enum Phase {
    Starting,
    Load(Progress),
    Converging,
}

/// Fills `folder`. `run` holds what the caller knows of `run.json`. Cancelling `stop` ends the load early; the rest
/// still takes place.
pub fn run(
    setup: &Setup,
    load: &Load,
    mut run: Run,
    folder: &RunFolder,
    stop: &CancellationToken,
    tell: &(dyn Fn(Phase) + Sync),
) -> Result<(), Error> {
    let (kinds, left_out) = setup.faults.possible(setup.kafka.as_ref().map(|cluster| cluster.settings()))?;
    let (clock, prefix) = (Clock::start(), format!("kafkatable-run-{:012x}.", rand::random::<u64>() >> 16));
    (run.format, run.prefix) = (FORMAT, Some(prefix.clone()));
    run.snapshot_every = Some(setup.snapshot_every.get());
    (run.clock_origin_unix_ns, run.unfinished) = (clock.origin_unix_ns(), true);
    run.shards.iter_mut().for_each(|shard| shard.log_end_before = Some(0));
    folder.write_run(&run)?;

    tell(Phase::Starting);
    let proxied = kinds.iter().any(|kind| matches!(kind, FaultKind::Partition | FaultKind::Delay));
    let backend = Backend::start(setup, folder, &prefix)?;
    let mut shards = in_parallel(&backend.shards, |topics| {
        RunningShard::new(LocalCluster::build(setup, folder, (&backend, topics), clock, proxied, stop)?, load, &kinds)
    })?;
    let start_ns;
    (start_ns, run.measure_from_ns) = load.times(clock);
    folder.write_run(&run)?;

    let replicas = Replicas { targets: shards.iter().flat_map(|shard| shard.cluster.targets()).collect(), tls: None };
    // Whichever ends first, the load or any shard's supervision, ends the others.
    let over = stop.child_token();
    let (driven, supervised) = thread::scope(|scope| {
        let supervisors = scope.spawn(|| {
            in_parallel(&mut shards, |shard| shard.supervise(start_ns, &over).inspect_err(|_| over.cancel()))
        });
        let driven = {
            let _then = over.drop_guard_ref();
            drive(load, &replicas, folder, (clock, start_ns), &over, &mut |progress| tell(Phase::Load(progress)))
        };
        (driven, joined(supervisors))
    });
    let (generator, _) = (driven?.generator, supervised?);

    tell(Phase::Converging);
    run.shards = in_parallel(shards, |shard| shard.finish(&left_out))?;
    run.shards.iter_mut().zip(backend.finish(folder)?).for_each(|(shard, end)| shard.log_end_after = Some(end));
    (run.generator, run.unfinished) = (Some(Generator { interrupted: stop.is_cancelled(), ..generator }), false);
    Ok(folder.write_run(&run)?)
}

/// A thread for each shard. They mostly wait.
fn in_parallel<S: Send, T: Send>(
    shards: impl IntoIterator<Item = S>,
    work: impl Fn(S) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    thread::scope(|scope| {
        let threads: Vec<_> = shards.into_iter().map(|shard| scope.spawn(|| work(shard))).collect();
        threads.into_iter().map(joined).collect()
    })
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
