//! One shard of the running cluster, or all of a table that has none: its replicas, and what has gone wrong with them.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use kafkatable::{Op, client::Code};
use kafkatable_kafka::ClusterLog;
use kafkatable_loadgen::Target;
use kafkatable_log::{Topic, Topics};
use kafkatable_runfolder::{Clock, Cluster, Incident, RunFolder};
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::{Error, Setup, Template, backend::Backend, member::Member};

/// How long one look at a starting replica waits, before its process is looked at again.
const READY_ATTEMPT: Duration = Duration::from_secs(2);

pub struct LocalCluster<'a> {
    pub members: Vec<Member>,
    pub backend: &'a Backend,
    pub topics: &'a Topics,
    pub setup: &'a Setup,
    /// The run's.
    pub folder: &'a RunFolder,
    pub clock: Clock,
    pub record: Cluster,
    /// Carries the proxies, and the harness's own calls.
    pub runtime: Runtime,
    /// Proxies cost speed, so they stand in the links only if a fault needs them.
    pub proxied: bool,
}

impl<'a> LocalCluster<'a> {
    /// Starts the replicas, and waits for them.
    pub fn build(
        setup: &'a Setup,
        folder: &'a RunFolder,
        (backend, topics): (&'a Backend, &'a Topics),
        clock: Clock,
        proxied: bool,
        stop: &CancellationToken,
    ) -> Result<Self, Error> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(Error::system("start a thread"))?;
        let mut cluster = Self {
            members: Vec::new(),
            backend,
            topics,
            setup,
            folder,
            clock,
            record: Cluster::default(),
            runtime,
            proxied,
        };
        for _ in 0..setup.replicas {
            let place = cluster.add_member()?;
            cluster.members[place].start()?;
        }
        cluster.await_all(&cluster.taking_part(), setup.ready_timeout, "after it was started", Some(stop))?;
        Ok(cluster)
    }

    pub fn add_member(&mut self) -> Result<usize, Error> {
        let _inside = self.runtime.enter();
        let kafka = self.backend.kafka.settings().clone();
        let member = Member::new(self.setup, kafka, self.topics, self.folder, self.proxied, self.members.len())?;
        self.record.replicas.push(member.name.clone());
        self.members.push(member);
        Ok(self.members.len() - 1)
    }

    /// As the load reaches them, through their links.
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.members.iter().map(Member::target)
    }

    /// Where this shard's evidence goes.
    pub fn own_folder(&self) -> RunFolder {
        self.folder.of_shard(self.topics.shard())
    }

    pub fn end_of(&self, topic: Topic) -> Result<i64, Error> {
        Ok(self.backend.kafka.span(self.topics.name(topic))?.end)
    }

    pub fn log(&self) -> ClusterLog {
        ClusterLog::new(&self.backend.kafka, self.topics.clone())
    }

    pub fn taking_part(&self) -> Vec<usize> {
        (0..self.members.len()).filter(|&place| !self.members[place].is_out).collect()
    }

    /// Takes a replica out of the run, as a finding.
    pub fn report(&mut self, place: usize, what: String) {
        let member = &mut self.members[place];
        member.is_out = true;
        member.kill();
        self.record.incidents.push(Incident { replica: member.name.clone(), time_ns: self.clock.now_ns(), what });
    }

    /// Looks for processes that have ended by themselves.
    pub fn inspect(&mut self) -> Result<(), Error> {
        self.inspect_during(false)
    }

    /// At the first start, a command that cannot be run, or a replica of ours that refuses, means that the run cannot
    /// take place. Later, and for other crashes, it is a finding.
    fn inspect_during(&mut self, first_start: bool) -> Result<(), Error> {
        self.backend.check()?;
        for place in self.taking_part() {
            let member = &mut self.members[place];
            let Some((problem, not_runnable)) = member.crash() else { continue };
            if first_start && (not_runnable || member.template == Template::Builtin) {
                return Err(Error::Process { process: format!("the replica {}", member.name), problem });
            }
            self.report(place, problem);
        }
        Ok(())
    }

    /// Waits until each answers a fresh read. Returns those that did; the others are reported.
    pub fn await_ready(&mut self, places: &[usize], limit: Duration, when: &str) -> Result<Vec<usize>, Error> {
        self.await_all(places, limit, when, None)
    }

    /// Only the first start can be cut short by `stop`.
    fn await_all(
        &mut self,
        places: &[usize],
        limit: Duration,
        when: &str,
        stop: Option<&CancellationToken>,
    ) -> Result<Vec<usize>, Error> {
        let started = Instant::now();
        let mut waiting = places.to_vec();
        while !waiting.is_empty() && started.elapsed() < limit {
            if stop.is_some_and(CancellationToken::is_cancelled) {
                return Err(Error::Interrupted);
            }
            let asked = waiting.iter().map(|&place| self.members[place].is_ready(READY_ATTEMPT.min(limit)));
            let mut ready = self.runtime.block_on(join_all(asked)).into_iter();
            self.inspect_during(stop.is_some())?;
            waiting.retain(|&place| ready.next() == Some(false) && !self.members[place].is_out);
            if !waiting.is_empty() {
                std::thread::sleep(
                    (started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)),
                );
            }
        }
        let read = Op::<&str>::read(self.topics.kind()).method();
        waiting.into_iter().for_each(|place| self.report(place, format!("answered no {read} within {limit:?} {when}")));
        Ok(places.iter().copied().filter(|&place| !self.members[place].is_out).collect())
    }

    /// A replica's `debug` state. `None` if it has no such service, or if it hangs, which is reported.
    pub fn state_of(&mut self, place: usize) -> Option<Bytes> {
        let (started, limit, name) = (Instant::now(), self.setup.liveness_deadline, self.members[place].name.clone());
        while !self.record.without_debug.contains(&name) {
            match self.runtime.block_on(self.members[place].direct.debug(limit)) {
                Ok(state) => return Some(state),
                Err(failure) if failure.code == Code::Unimplemented => self.record.without_debug.push(name.clone()),
                Err(_) if started.elapsed() < limit && self.members[place].crash().is_none() => {
                    std::thread::sleep(Duration::from_millis(20))
                }
                Err(failure) => {
                    let crash = self.members[place].crash().map(|(problem, _)| problem);
                    self.report(
                        place,
                        crash.unwrap_or_else(|| format!("did not answer debug within {limit:?}: {failure}")),
                    );
                    break;
                }
            }
        }
        None
    }
}
