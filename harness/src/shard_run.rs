//! One shard's part in a run: its replicas, its faults and its watchers. Shards know nothing of each other.

use std::{thread, time::Duration};

use kafkatable_loadgen::{Length, Load, Replicas, Watchers};
use kafkatable_runfolder::{LeftOut, ShardRun};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, FaultKind,
    cluster::LocalCluster,
    converge::{TopicEnds, converge},
    faults::{Injector, Schedule, ScheduledFault},
};

/// What the faults' lengths are fitted to when the load is a number of operations.
const ASSUMED_LENGTH: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(10);

pub struct RunningShard<'a> {
    pub cluster: LocalCluster<'a>,
    load: &'a Load,
    kinds: Vec<FaultKind>,
    injector: Injector,
    watchers: Option<Watchers>,
    healed_at: TopicEnds,
}

impl<'a> RunningShard<'a> {
    pub fn new(cluster: LocalCluster<'a>, load: &'a Load, kinds: &[FaultKind]) -> Result<Self, Error> {
        let shard = cluster.topics.shard();
        // There is one broker, and the first shard sees to it.
        let kinds: Vec<_> =
            kinds.iter().copied().filter(|&kind| kind != FaultKind::Broker || shard.index() == 0).collect();
        let injector = Injector::new(&kinds, &cluster)?;
        let replicas = Replicas { targets: cluster.targets().collect(), tls: None };
        let watchers = Watchers::start(load, &replicas, shard, cluster.folder, cluster.clock)?;
        Ok(Self { cluster, load, kinds, injector, watchers, healed_at: TopicEnds::default() })
    }

    /// Injects faults into the load that starts at `start_ns`, and watches the processes, until `stop` is cancelled.
    pub fn supervise(&mut self, start_ns: i64, stop: &CancellationToken) -> Result<(), Error> {
        let (load, clock, replicas) = (self.load, self.cluster.clock, self.cluster.setup.replicas);
        let length = if let Length::Time(time) = load.length { Some(load.warmup + time) } else { None };
        let end_ns = length.map_or(i64::MAX, |length| start_ns + nanos(length));
        let seed = load.seed ^ (self.cluster.topics.shard().index() as u64) << 48;
        let schedule = Schedule::new(&self.kinds, replicas, length.unwrap_or(ASSUMED_LENGTH), seed);
        let closing = schedule.closing_fault();
        let close_ns = end_ns - closing.map_or(0, |fault| 2 * nanos(fault.length));
        for fault in schedule {
            let due_ns = clock.now_ns().max(start_ns) + nanos(fault.gap);
            if due_ns + nanos(fault.length) > close_ns || !self.watch_until(due_ns, stop)? {
                break;
            }
            self.inject(fault)?;
        }
        closing.into_iter().try_for_each(|fault| self.inject(fault))?;
        self.watch_until(i64::MAX, stop).map(drop)
    }

    fn inject(&mut self, fault: ScheduledFault) -> Result<(), Error> {
        self.injector.inject(fault, &mut self.cluster)?;
        self.healed_at = TopicEnds::after_fault(&self.cluster)?;
        Ok(())
    }

    /// Watches the processes until a time. Returns whether the load is still under way then.
    fn watch_until(&mut self, time_ns: i64, stop: &CancellationToken) -> Result<bool, Error> {
        loop {
            self.cluster.inspect()?;
            if self.cluster.taking_part().is_empty() {
                stop.cancel();
            }
            if stop.is_cancelled() || self.cluster.clock.now_ns() >= time_ns {
                return Ok(!stop.is_cancelled());
            }
            thread::sleep(TICK.min(self.cluster.clock.until(time_ns)));
        }
    }

    /// Gathers the last evidence, and stops the replicas. `left_out` are the faults that the set-up did not allow.
    pub fn finish(mut self, left_out: &[LeftOut]) -> Result<ShardRun, Error> {
        let reason = "it never took effect; the run may be too short";
        let unmet =
            self.injector.without_effect().map(|kind| LeftOut { fault: kind.to_string(), reason: reason.into() });
        self.cluster.record.faults_left_out = left_out.iter().cloned().chain(unmet).collect();
        let healed = converge(&mut self.cluster, self.load, self.healed_at, self.watchers.as_mut())?;
        let deadline = self.cluster.setup.liveness_deadline;
        let watched = self.watchers.map(|all| all.finish(healed.final_log_end - 1, deadline)).transpose()?;
        self.cluster.record.healed = Some(healed);
        Ok(ShardRun { log_end_before: Some(0), log_end_after: None, cluster: Some(self.cluster.record), watched })
    }
}

fn nanos(duration: Duration) -> i64 {
    duration.as_nanos() as i64
}
