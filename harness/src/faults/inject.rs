//! Does one fault, heals it, and records it if it took effect.

use std::{thread, time::Duration};

use kafkatable_runfolder::faults::{self, Fault};
use nix::sys::signal::Signal;

use super::{
    FaultKind,
    records::Planter,
    schedule::{Action, Step},
};
use crate::{Error, link::Mode, stage::Stage};

pub struct Injector {
    kinds: Vec<FaultKind>,
    planter: Option<Planter>,
    pub done: Vec<Fault>,
    restarts: usize,
}

impl Injector {
    pub fn new(kinds: &[FaultKind], stage: &Stage<'_>) -> Result<Self, Error> {
        let plants = kinds.iter().any(|kind| matches!(kind, FaultKind::Late | FaultKind::Junk));
        let planter = plants.then(|| Planter::new(stage)).transpose()?;
        faults::write(&stage.own_folder().faults(), &[])?;
        Ok(Self { kinds: kinds.to_vec(), planter, done: Vec::new(), restarts: 0 })
    }

    /// The kinds that were to be injected and never took effect.
    pub fn without_effect(&self) -> impl Iterator<Item = FaultKind> {
        self.kinds.iter().copied().filter(|kind| self.done.iter().all(|fault| fault.fault != kind.to_string()))
    }

    pub fn inject(&mut self, step: Step, stage: &mut Stage<'_>) -> Result<(), Error> {
        let turn = &stage.backend.fault_turn;
        let _turn = if step.action == Action::Broker { (Some(turn.write()), None) } else { (None, Some(turn.read())) };
        let everyone = stage.taking_part();
        let start_ns = stage.clock.now_ns();
        match step.action {
            Action::Kill(place)
            | Action::Pause(place)
            | Action::BrokerLink(place, _)
            | Action::ClientLink(place, _)
                if !everyone.contains(&place) => {}
            Action::Kill(place) => self.kill(&[place], step, stage)?,
            Action::KillAll => self.kill(&everyone, step, stage)?,
            Action::Pause(place) => self.pause(&[place], step.length, stage),
            Action::PauseAll => self.pause(&everyone, step.length, stage),
            Action::BrokerLink(place, mode) => self.disturb(place, true, mode, step.length, stage),
            Action::ClientLink(place, mode) => self.disturb(place, false, mode, step.length / 2, stage),
            Action::Join => {
                let place = stage.add_member()?;
                stage.members[place].start()?;
                self.restarted(&[place], stage)?;
                self.record(
                    FaultKind::Join,
                    &name_of(&[place], stage),
                    start_ns,
                    None,
                    "a new replica".to_owned(),
                    stage,
                );
            }
            Action::LateRequest => {
                if let Some((new, old)) = self.planter().late_request(step.choice)? {
                    self.record(
                        FaultKind::Late,
                        "log",
                        start_ns,
                        Some(new),
                        format!("the request at offset {old} again"),
                        stage,
                    );
                }
            }
            Action::LateSnapshot => self.late_snapshot(step, stage)?,
            Action::Junk => {
                for (offset, what) in self.planter().junk()? {
                    self.record(FaultKind::Junk, "log", start_ns, Some(offset), what.to_owned(), stage);
                }
            }
            Action::Broker => {
                stage.backend.restart_broker(step.length / 2)?;
                self.record(
                    FaultKind::Broker,
                    faults::BROKER,
                    start_ns,
                    None,
                    "killed, and restarted on its files".to_owned(),
                    stage,
                );
            }
        }
        Ok(faults::write(&stage.own_folder().faults(), &self.done)?)
    }

    fn planter(&mut self) -> &mut Planter {
        self.planter.as_mut().expect("made whenever late or junk is scheduled")
    }

    fn record(
        &mut self,
        kind: FaultKind,
        target: &str,
        start_ns: i64,
        offset: Option<i64>,
        detail: String,
        stage: &Stage<'_>,
    ) {
        let (fault, target, end_ns) = (kind.to_string(), target.to_owned(), stage.clock.now_ns());
        self.done.push(Fault { fault, target, start_ns, end_ns, offset, detail, shard: stage.topics.shard() });
    }

    fn kill(&mut self, places: &[usize], step: Step, stage: &mut Stage<'_>) -> Result<(), Error> {
        // A restart would cure a replica that an earlier fault has left hanging.
        let places = &stage.await_ready(places, stage.setup.liveness_deadline, "with no fault at work")?;
        if places.is_empty() {
            return Ok(());
        }
        let start_ns = stage.clock.now_ns();
        places.iter().for_each(|&place| stage.members[place].kill());
        // Only while nobody publishes does an old snapshot stay the last in its topic until the restart.
        if step.action == Action::KillAll && self.kinds.contains(&FaultKind::Late) {
            self.late_snapshot(step, stage)?;
        }
        thread::sleep(stage.setup.restart_delay);
        places.iter().try_for_each(|&place| stage.members[place].start())?;
        self.restarted(places, stage)?;
        self.record(
            FaultKind::Kill,
            &name_of(places, stage),
            start_ns,
            None,
            "SIGKILL, then a restart".to_owned(),
            stage,
        );
        Ok(())
    }

    /// Records the states at once, before another fault can hide the damage.
    fn restarted(&mut self, places: &[usize], stage: &mut Stage<'_>) -> Result<(), Error> {
        self.restarts += 1;
        for place in stage.await_ready(places, stage.setup.ready_timeout, "after it was started")? {
            if let Some(state) = stage.state_of(place) {
                stage.own_folder().write_state(&stage.members[place].name, Some(self.restarts), &state)?;
            }
        }
        Ok(())
    }

    fn late_snapshot(&mut self, step: Step, stage: &Stage<'_>) -> Result<(), Error> {
        let start_ns = stage.clock.now_ns();
        if let Some(offset) = self.planter().late_snapshot(step.choice)? {
            self.record(
                FaultKind::Late,
                "log",
                start_ns,
                None,
                format!("the snapshot of offset {offset} again"),
                stage,
            );
        }
        Ok(())
    }

    fn pause(&mut self, places: &[usize], length: Duration, stage: &Stage<'_>) {
        if places.is_empty() {
            return;
        }
        let start_ns = stage.clock.now_ns();
        places.iter().for_each(|&place| stage.members[place].signal(Signal::SIGSTOP));
        thread::sleep(length);
        places.iter().for_each(|&place| stage.members[place].signal(Signal::SIGCONT));
        self.record(
            FaultKind::Pause,
            &name_of(places, stage),
            start_ns,
            None,
            "SIGSTOP, then SIGCONT".to_owned(),
            stage,
        );
    }

    fn disturb(&mut self, place: usize, toward_broker: bool, mode: Mode, length: Duration, stage: &Stage<'_>) {
        let member = &stage.members[place];
        let (link, peer) =
            if toward_broker { (&member.broker_link, "Kafka") } else { (&member.client_link, "its clients") };
        let (start_ns, hits) = (stage.clock.now_ns(), link.hits());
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
            self.record(kind, &member.name, start_ns, None, detail, stage);
        }
    }
}

fn name_of(places: &[usize], stage: &Stage<'_>) -> String {
    if let [only] = places { stage.members[*only].name.clone() } else { "all".to_owned() }
}
