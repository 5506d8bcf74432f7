//! One shard's part in a run: its replicas, its faults and its watchers. Shards know nothing of each other.

use std::{thread, time::Duration};

use kafkatable_loadgen::{Length, Load, Replicas, Watchers};
use kafkatable_runfolder::{LeftOut, ShardRun};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, FaultKind,
    converge::{Mark, converge},
    faults::{Injector, Schedule, Step},
    stage::Stage,
};

/// What the faults' lengths are fitted to when the load is a number of operations.
const ASSUMED_LENGTH: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(10);

pub struct RunningShard<'a> {
    pub stage: Stage<'a>,
    load: &'a Load,
    kinds: Vec<FaultKind>,
    injector: Injector,
    watchers: Option<Watchers>,
    mark: Mark,
}

impl<'a> RunningShard<'a> {
    pub fn new(stage: Stage<'a>, load: &'a Load, kinds: &[FaultKind]) -> Result<Self, Error> {
        let shard = stage.topics.shard();
        // There is one broker, and the first shard sees to it.
        let kinds: Vec<_> =
            kinds.iter().copied().filter(|&kind| kind != FaultKind::Broker || shard.index() == 0).collect();
        let injector = Injector::new(&kinds, &stage)?;
        let replicas = Replicas { targets: stage.targets().collect(), tls: None };
        let watchers = Watchers::start(load, &replicas, shard, stage.folder, stage.clock)?;
        Ok(Self { stage, load, kinds, injector, watchers, mark: Mark::default() })
    }

    /// Injects faults into the load that starts at `start_ns`, and watches the processes, until `stop` is cancelled.
    pub fn supervise(&mut self, start_ns: i64, stop: &CancellationToken) -> Result<(), Error> {
        let (load, clock, replicas) = (self.load, self.stage.clock, self.stage.setup.replicas);
        let length = if let Length::Time(time) = load.length { Some(load.warmup + time) } else { None };
        let end_ns = length.map_or(i64::MAX, |length| start_ns + nanos(length));
        let seed = load.seed ^ (self.stage.topics.shard().index() as u64) << 48;
        let schedule = Schedule::new(&self.kinds, replicas, length.unwrap_or(ASSUMED_LENGTH), seed);
        let closing = schedule.closing_step();
        let close_ns = end_ns - closing.map_or(0, |step| 2 * nanos(step.length));
        for step in schedule {
            let due_ns = clock.now_ns().max(start_ns) + nanos(step.gap);
            if due_ns + nanos(step.length) > close_ns || !self.watch_until(due_ns, stop)? {
                break;
            }
            self.inject(step)?;
        }
        closing.into_iter().try_for_each(|step| self.inject(step))?;
        self.watch_until(i64::MAX, stop).map(drop)
    }

    fn inject(&mut self, step: Step) -> Result<(), Error> {
        self.injector.inject(step, &mut self.stage)?;
        self.mark = Mark::after_fault(&self.stage)?;
        Ok(())
    }

    /// Watches the processes until a time. Returns whether the load is still under way then.
    fn watch_until(&mut self, time_ns: i64, stop: &CancellationToken) -> Result<bool, Error> {
        loop {
            self.stage.inspect()?;
            if self.stage.taking_part().is_empty() {
                stop.cancel();
            }
            if stop.is_cancelled() || self.stage.clock.now_ns() >= time_ns {
                return Ok(!stop.is_cancelled());
            }
            thread::sleep(TICK.min(self.stage.clock.until(time_ns)));
        }
    }

    /// Gathers the last evidence, and stops the replicas. `left_out` are the faults that the set-up did not allow.
    pub fn finish(mut self, left_out: &[LeftOut]) -> Result<ShardRun, Error> {
        let reason = "it never took effect; the run may be too short";
        let unmet =
            self.injector.without_effect().map(|kind| LeftOut { fault: kind.to_string(), reason: reason.into() });
        self.stage.record.faults_left_out = left_out.iter().cloned().chain(unmet).collect();
        let healed = converge(&mut self.stage, self.load, self.mark, self.watchers.as_mut())?;
        let deadline = self.stage.setup.liveness_deadline;
        let watched = self.watchers.map(|all| all.finish(healed.final_log_end - 1, deadline)).transpose()?;
        self.stage.record.healed = Some(healed);
        Ok(ShardRun { log_end_before: Some(0), log_end_after: None, cluster: Some(self.stage.record), watched })
    }
}

fn nanos(duration: Duration) -> i64 {
    duration.as_nanos() as i64
}
