//! The order and the lengths of the faults. A pure function of the seed.
//!
//! Faults come one at a time, in rounds. A round aims each kind at each replica, so that no bug escapes by luck. It
//! starts with one of every kind, so that a short run meets them all.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};

use super::FaultKind;
use crate::link::Mode;

/// A run has room for so many faults of the usual length, which is within these bounds.
const LENGTHS_PER_RUN: u32 = 40;
const LENGTH_MIN: Duration = Duration::from_millis(100);
const LENGTH_MAX: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Kill(usize),
    KillAll,
    Pause(usize),
    PauseAll,
    Join,
    BrokerLink(usize, Mode),
    ClientLink(usize, Mode),
    LateRequest,
    LateSnapshot,
    Junk,
    Broker,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScheduledFault {
    /// The calm before it.
    pub gap: Duration,
    pub action: Action,
    /// How long it lasts, if it lasts.
    pub length: Duration,
    /// From 0 to 1: chooses the record, for the faults that take one.
    pub choice: f64,
}

pub struct Schedule {
    kinds: Vec<FaultKind>,
    replicas: usize,
    length: Duration,
    random: Xoshiro256PlusPlus,
    round: std::vec::IntoIter<Action>,
    rounds: usize,
}

impl Schedule {
    pub fn new(kinds: &[FaultKind], replicas: usize, run: Duration, seed: u64) -> Self {
        Self {
            kinds: kinds.to_vec(),
            replicas,
            length: (run / LENGTHS_PER_RUN).clamp(LENGTH_MIN, LENGTH_MAX),
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            round: Vec::new().into_iter(),
            rounds: 0,
        }
    }

    /// The last fault of a run. What a pause does to snapshots shows only if no restart follows it.
    pub fn closing_fault(&self) -> Option<ScheduledFault> {
        let is_needed = [FaultKind::Pause, FaultKind::Kill].iter().all(|kind| self.kinds.contains(kind));
        is_needed.then_some(ScheduledFault {
            gap: Duration::ZERO,
            action: Action::PauseAll,
            length: self.length,
            choice: 0.0,
        })
    }

    fn actions(&mut self, kind: FaultKind) -> Vec<Action> {
        let each = 0..self.replicas;
        let [a, b, c] = [(); 3].map(|()| self.random.random_range(each.clone()));
        let delay = Mode::Delay(Duration::from_millis(self.random.random_range(5..50)));
        match kind {
            FaultKind::Kill => each.map(Action::Kill).chain([Action::KillAll]).collect(),
            FaultKind::Pause => each.map(Action::Pause).chain([Action::PauseAll]).collect(),
            FaultKind::Join => (self.rounds == 0).then_some(Action::Join).into_iter().collect(),
            FaultKind::Partition => {
                let client_cut = if self.random.random() { Mode::Hold } else { Mode::Reset };
                let once = [
                    Action::BrokerLink(a, Mode::Hold),
                    Action::ClientLink(b, Mode::LoseAnswers),
                    Action::ClientLink(c, client_cut),
                ];
                each.map(|replica| Action::BrokerLink(replica, Mode::Reset)).chain(once).collect()
            }
            FaultKind::Delay => {
                each.map(|replica| Action::BrokerLink(replica, delay)).chain([Action::ClientLink(a, delay)]).collect()
            }
            FaultKind::Late => vec![Action::LateRequest, Action::LateSnapshot],
            FaultKind::Junk => vec![Action::Junk],
            FaultKind::Broker => vec![Action::Broker],
        }
    }

    fn deal(&mut self) {
        let (mut first, mut rest) = (Vec::new(), Vec::new());
        for kind in self.kinds.clone() {
            let mut actions = self.actions(kind);
            actions.shuffle(&mut self.random);
            first.extend(actions.pop());
            rest.extend(actions);
        }
        first.shuffle(&mut self.random);
        rest.shuffle(&mut self.random);
        first.extend(rest);
        (self.round, self.rounds) = (first.into_iter(), self.rounds + 1);
    }
}

impl Iterator for Schedule {
    type Item = ScheduledFault;

    fn next(&mut self) -> Option<ScheduledFault> {
        if self.round.len() == 0 {
            self.deal();
        }
        let action = self.round.next()?;
        let [gap, length] = [0.1..0.4, 0.7..1.3].map(|share| self.length.mul_f64(self.random.random_range(share)));
        Some(ScheduledFault { gap, action, length, choice: self.random.random() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(seed: u64) -> Vec<ScheduledFault> {
        Schedule::new(&[FaultKind::Kill, FaultKind::Join, FaultKind::Junk], 3, Duration::from_secs(10), seed)
            .take(30)
            .collect()
    }

    #[test]
    fn the_seed_fixes_the_schedule_and_the_first_round_reaches_every_replica() {
        assert_eq!(faults(7), faults(7));
        assert_ne!(faults(7), faults(8));
        let actions: Vec<_> = faults(7).iter().map(|fault| fault.action).collect();
        assert!([Action::Join, Action::Junk].iter().all(|action| actions[..3].contains(action)));
        assert!((0..3).map(Action::Kill).chain([Action::KillAll]).all(|action| actions[..6].contains(&action)));
        assert!(!actions[3..].contains(&Action::Join));
    }
}
