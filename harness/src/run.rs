//! A run from start to end: build the cluster, drive it through the faults, let it converge, and keep the evidence.

use std::{thread, time::Duration};

use kafkatable_loadgen::{Length, Load, Progress, Watchers, drive};
use kafkatable_runfolder::{Clock, Generator, LeftOut, Run, RunFolder};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, FaultKind, Setup,
    converge::{Mark, converge},
    faults::{Injector, Schedule},
    stage::Stage,
};

/// What the faults' lengths are fitted to when the load is a number of operations.
const ASSUMED_LENGTH: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(10);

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
    let (kinds, mut left_out) = setup.possible_faults()?;
    let (clock, prefix) = (Clock::start(), format!("kafkatable-run-{:012x}.", rand::random::<u64>() >> 16));
    run.prefix = Some(prefix.clone());
    run.snapshot_every = Some(setup.snapshot_every.get());
    (run.clock_origin_unix_ns, run.log_end_before, run.unfinished) = (clock.origin_unix_ns(), Some(0), true);
    folder.write_run(&run)?;

    tell(Phase::Starting);
    let proxied = kinds.iter().any(|kind| matches!(kind, FaultKind::Partition | FaultKind::Delay));
    let mut stage = Stage::build(setup, folder, &prefix, clock, proxied, stop)?;
    let mut injector = Injector::new(&kinds, &stage)?;
    let mut watchers = Watchers::start(load, &stage.replicas(), folder, clock)?;
    let start_ns;
    (start_ns, run.measure_from_ns) = load.times(clock);
    folder.write_run(&run)?;

    let (generator, mark) = drive_through_faults(&mut stage, &mut injector, &kinds, load, start_ns, stop, tell)?;
    tell(Phase::Converging);
    let reason = "it never took effect; the run may be too short";
    left_out
        .extend(injector.without_effect().map(|kind| LeftOut { fault: kind.to_string(), reason: reason.to_owned() }));
    stage.record.faults_left_out = left_out;
    let healed = converge(&mut stage, load, mark, watchers.as_mut())?;
    run.watched = watchers.map(|all| all.finish(healed.final_log_end - 1, setup.liveness_deadline)).transpose()?;
    stage.record.healed = Some(healed);

    stage.members.clear();
    run.log_end_after = Some(stage.backend.finish(folder)?);
    (run.generator, run.cluster, run.unfinished) =
        (Some(Generator { interrupted: stop.is_cancelled(), ..generator }), Some(stage.record), false);
    Ok(folder.write_run(&run)?)
}

fn drive_through_faults(
    stage: &mut Stage<'_>,
    injector: &mut Injector,
    kinds: &[FaultKind],
    load: &Load,
    start_ns: i64,
    stop: &CancellationToken,
    tell: &(dyn Fn(Phase) + Sync),
) -> Result<(Generator, Mark), Error> {
    let replicas = stage.replicas();
    let (clock, folder, stop) = (stage.clock, stage.folder, stop.child_token());
    let length = if let Length::Time(time) = load.length { Some(load.warmup + time) } else { None };
    let end_ns = length.map_or(i64::MAX, |length| start_ns + nanos(length));
    let mut schedule = Schedule::new(kinds, stage.setup.replicas, length.unwrap_or(ASSUMED_LENGTH), load.seed);
    thread::scope(|scope| {
        let driver = scope.spawn(|| {
            drive(load, &replicas, folder, (clock, start_ns), &stop, &mut |progress| tell(Phase::Load(progress)))
        });
        let mut supervise = || {
            let mut mark = Mark::default();
            let closing = schedule.closing_step();
            let close_ns = end_ns - closing.map_or(0, |step| 2 * nanos(step.length));
            let mut inject = |step, stage: &mut Stage<'_>| {
                injector.inject(step, stage)?;
                Mark::after_fault(&stage.backend).map(|now| mark = now)
            };
            // Watches the processes until a time. Returns whether the load is still under way then.
            let watch_until = |time_ns: i64, stage: &mut Stage<'_>| {
                loop {
                    stage.inspect()?;
                    if stage.taking_part().is_empty() {
                        stop.cancel();
                    }
                    if driver.is_finished() || stop.is_cancelled() || clock.now_ns() >= time_ns {
                        return Ok::<_, Error>(!driver.is_finished() && !stop.is_cancelled());
                    }
                    thread::sleep(TICK.min(clock.until(time_ns)));
                }
            };
            for step in schedule.by_ref() {
                let due_ns = clock.now_ns().max(start_ns) + nanos(step.gap);
                if due_ns + nanos(step.length) > close_ns || !watch_until(due_ns, stage)? {
                    break;
                }
                inject(step, stage)?;
            }
            closing.into_iter().try_for_each(|step| inject(step, stage))?;
            watch_until(i64::MAX, stage)?;
            Ok::<_, Error>(mark)
        };
        let mark = supervise();
        stop.cancel();
        let driven = driver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((driven.generator, mark?))
    })
}

fn nanos(duration: Duration) -> i64 {
    duration.as_nanos() as i64
}
