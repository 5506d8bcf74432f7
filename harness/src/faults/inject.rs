//! Does one fault, heals it, and records it if it took effect.

use std::{thread, time::Duration};

use kafkatable_runfolder::faults::{self, Fault};
use nix::sys::signal::Signal;

use super::{
    FaultKind,
    records::RecordWriter,
    schedule::{Action, ScheduledFault},
};
use crate::{Error, cluster::LocalCluster, link::Mode};

pub struct Injector {
    kinds: Vec<FaultKind>,
    record_writer: Option<RecordWriter>,
    pub done: Vec<Fault>,
    restarts: usize,
}

impl Injector {
    pub fn new(kinds: &[FaultKind], cluster: &LocalCluster<'_>) -> Result<Self, Error> {
        let plants = kinds.iter().any(|kind| matches!(kind, FaultKind::Late | FaultKind::Junk));
        let record_writer = plants.then(|| RecordWriter::new(cluster)).transpose()?;
        faults::write(&cluster.own_folder().faults(), &[])?;
        Ok(Self { kinds: kinds.to_vec(), record_writer, done: Vec::new(), restarts: 0 })
    }

    /// The kinds that were to be injected and never took effect.
    pub fn without_effect(&self) -> impl Iterator<Item = FaultKind> {
        self.kinds.iter().copied().filter(|kind| self.done.iter().all(|fault| fault.fault != kind.to_string()))
    }

    pub fn inject(&mut self, fault: ScheduledFault, cluster: &mut LocalCluster<'_>) -> Result<(), Error> {
        let turn = &cluster.backend.fault_turn;
        let _turn = if fault.action == Action::Broker { (Some(turn.write()), None) } else { (None, Some(turn.read())) };
        let everyone = cluster.taking_part();
        let start_ns = cluster.clock.now_ns();
        match fault.action {
            Action::Kill(place)
            | Action::Pause(place)
            | Action::BrokerLink(place, _)
            | Action::ClientLink(place, _)
                if !everyone.contains(&place) => {}
            Action::Kill(place) => self.kill(&[place], fault, cluster)?,
            Action::KillAll => self.kill(&everyone, fault, cluster)?,
            Action::Pause(place) => self.pause(&[place], fault.length, cluster),
            Action::PauseAll => self.pause(&everyone, fault.length, cluster),
            Action::BrokerLink(place, mode) => self.disturb(place, true, mode, fault.length, cluster),
            Action::ClientLink(place, mode) => self.disturb(place, false, mode, fault.length / 2, cluster),
            Action::Join => {
                let place = cluster.add_member()?;
                cluster.members[place].start()?;
                self.restarted(&[place], cluster)?;
                self.record(
                    FaultKind::Join,
                    &name_of(&[place], cluster),
                    start_ns,
                    None,
                    "a new replica".to_owned(),
                    cluster,
                );
            }
            Action::LateRequest => {
                if let Some((new, old)) = self.record_writer().late_request(fault.choice)? {
                    self.record(
                        FaultKind::Late,
                        "log",
                        start_ns,
                        Some(new),
                        format!("the request at offset {old} again"),
                        cluster,
                    );
                }
            }
            Action::LateSnapshot => self.late_snapshot(fault, cluster)?,
            Action::Junk => {
                for (offset, what) in self.record_writer().junk()? {
                    self.record(FaultKind::Junk, "log", start_ns, Some(offset), what.to_owned(), cluster);
                }
            }
            Action::Broker => {
                cluster.backend.restart_broker(fault.length / 2)?;
                self.record(
                    FaultKind::Broker,
                    faults::BROKER,
                    start_ns,
                    None,
                    "killed, and restarted on its files".to_owned(),
                    cluster,
                );
            }
        }
        Ok(faults::write(&cluster.own_folder().faults(), &self.done)?)
    }

    fn record_writer(&mut self) -> &mut RecordWriter {
        self.record_writer.as_mut().expect("made whenever late or junk is scheduled")
    }

    fn record(
        &mut self,
        kind: FaultKind,
        target: &str,
        start_ns: i64,
        offset: Option<i64>,
        detail: String,
        cluster: &LocalCluster<'_>,
    ) {
        let (fault, target, end_ns) = (kind.to_string(), target.to_owned(), cluster.clock.now_ns());
        self.done.push(Fault { fault, target, start_ns, end_ns, offset, detail, shard: cluster.topics.shard() });
    }

    fn kill(&mut self, places: &[usize], fault: ScheduledFault, cluster: &mut LocalCluster<'_>) -> Result<(), Error> {
        // A restart would cure a replica that an earlier fault has left hanging.
        let places = &cluster.await_ready(places, cluster.setup.liveness_deadline, "with no fault at work")?;
        if places.is_empty() {
            return Ok(());
        }
        let start_ns = cluster.clock.now_ns();
        places.iter().for_each(|&place| cluster.members[place].kill());
        // An old snapshot is published now, while all replicas are down. No newer one can follow it, so it is still
        // the last in its topic when they restart.
        if fault.action == Action::KillAll && self.kinds.contains(&FaultKind::Late) {
            self.late_snapshot(fault, cluster)?;
        }
        thread::sleep(cluster.setup.restart_delay);
        places.iter().try_for_each(|&place| cluster.members[place].start())?;
        self.restarted(places, cluster)?;
        self.record(
            FaultKind::Kill,
            &name_of(places, cluster),
            start_ns,
            None,
            "SIGKILL, then a restart".to_owned(),
            cluster,
        );
        Ok(())
    }

    /// Records the states at once, before another fault can hide the damage.
    fn restarted(&mut self, places: &[usize], cluster: &mut LocalCluster<'_>) -> Result<(), Error> {
        self.restarts += 1;
        for place in cluster.await_ready(places, cluster.setup.ready_timeout, "after it was started")? {
            if let Some(state) = cluster.state_of(place) {
                cluster.own_folder().write_state(&cluster.members[place].name, Some(self.restarts), &state)?;
            }
        }
        Ok(())
    }

    fn late_snapshot(&mut self, fault: ScheduledFault, cluster: &LocalCluster<'_>) -> Result<(), Error> {
        let start_ns = cluster.clock.now_ns();
        if let Some(offset) = self.record_writer().late_snapshot(fault.choice)? {
            self.record(
                FaultKind::Late,
                "log",
                start_ns,
                None,
                format!("the snapshot of offset {offset} again"),
                cluster,
            );
        }
        Ok(())
    }

    fn pause(&mut self, places: &[usize], length: Duration, cluster: &LocalCluster<'_>) {
        if places.is_empty() {
            return;
        }
        let start_ns = cluster.clock.now_ns();
        places.iter().for_each(|&place| cluster.members[place].signal(Signal::SIGSTOP));
        thread::sleep(length);
        places.iter().for_each(|&place| cluster.members[place].signal(Signal::SIGCONT));
        self.record(
            FaultKind::Pause,
            &name_of(places, cluster),
            start_ns,
            None,
            "SIGSTOP, then SIGCONT".to_owned(),
            cluster,
        );
    }

    fn disturb(&mut self, place: usize, toward_broker: bool, mode: Mode, length: Duration, cluster: &LocalCluster<'_>) {
        let member = &cluster.members[place];
        let (link, peer) =
            if toward_broker { (&member.broker_link, "Kafka") } else { (&member.client_link, "its clients") };
        let (start_ns, hits) = (cluster.clock.now_ns(), link.hits());
        link.set(mode);
        thread::sleep(length);
        link.set(Mode::Open);
        let (kind, detail) = match mode {
            Mode::Delay(delay) => (FaultKind::Delay, format!("its link to {peer} slowed by {delay:?} each way")),
            Mode::Hold => (FaultKind::Partition, format!("its link to {peer} went silent")),
            Mode::LoseAnswers => (FaultKind::Partition, format!("its answers to {peer} were lost")),
            Mode::Reset | Mode::Open => (FaultKind::Partition, format!("its connections to {peer} were broken")),
        };
        if link.hits() > hits {
            self.record(kind, &member.name, start_ns, None, detail, cluster);
        }
    }
}

fn name_of(places: &[usize], cluster: &LocalCluster<'_>) -> String {
    if let [only] = places { cluster.members[*only].name.clone() } else { "all".to_owned() }
}
