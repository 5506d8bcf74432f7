//! How often each fault took effect, and each rare path was reached.

use std::{fmt, ops::AddAssign};

use kafkatable_machine::{Stat, Stats};
use strum::{EnumCount, EnumMessage, VariantArray};

use crate::FaultKind;

/// What the simulator sees from outside the machine. Each one's comment is also its text in the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumMessage, VariantArray)]
pub enum Milestone {
    /// Starts from offset 0
    StartFromBeginning,
    /// Starts from a snapshot in one record
    StartFromSnapshot,
    /// Starts from a snapshot in parts
    StartFromParts,
    /// Starts from another implementation's snapshot
    StartFromForeign,
    /// Starts during which the log was trimmed
    StartDuringTrim,
    /// Starts refused because the log ends before a snapshot
    RefusedTruncated,
    /// Starts refused because a snapshot is of another log
    RefusedOtherLog,
    /// Starts refused because no snapshot reaches the log
    RefusedGap,
    /// Starts that failed because Kafka was away
    StartWithoutKafka,
    /// Losses that the operator accepted with --from-snapshot none
    LossAccepted,
    /// Restores that were finished
    Restored,
    /// Restores that had to begin again
    RestoreRepeated,
    /// Changes of log that a reader was not told of
    SilentChange,
    /// Requests whose outcome a client did not learn
    Unknown,
    /// Requests that a client was told were stale
    Stale,
    /// Watches that started over after a change of log
    WatchRewound,
    /// Answers that the checker verified
    AnswersChecked,
    /// Snapshots that the checker verified
    SnapshotsChecked,
    /// States of replicas that the checker verified
    StatesChecked,
    /// Updates of watchers that the checker verified
    UpdatesChecked,
    /// Scans that the checker verified
    ScansChecked,
}

#[derive(Clone)]
pub struct Coverage {
    faults: [u64; FaultKind::COUNT],
    milestones: [u64; Milestone::COUNT],
    machine: Stats,
}

impl Default for Coverage {
    fn default() -> Self {
        Self { faults: [0; FaultKind::COUNT], milestones: [0; Milestone::COUNT], machine: Stats::default() }
    }
}

impl Coverage {
    pub(crate) fn hit(&mut self, kind: FaultKind) {
        self.faults[kind as usize] += 1;
    }

    pub(crate) fn reach(&mut self, milestone: Milestone) {
        self.add(milestone, 1);
    }

    pub(crate) fn add(&mut self, milestone: Milestone, count: u64) {
        self.milestones[milestone as usize] += count;
    }

    pub(crate) fn add_machine(&mut self, stats: &Stats) {
        self.machine += stats;
    }

    /// What never happened.
    pub fn gaps(&self) -> Vec<&'static str> {
        self.sections().into_iter().flat_map(|(_, rows)| rows).filter(|row| row.0 == 0).map(|row| row.1).collect()
    }

    fn sections(&self) -> [(&'static str, Vec<(u64, &'static str)>); 3] {
        let meaning = |milestone: &Milestone| milestone.get_documentation().expect("each has a comment");
        let faults = self.faults.into_iter().zip(FaultKind::VARIANTS.iter().map(|kind| kind.meaning()));
        let machine = Stat::VARIANTS.iter().map(|&stat| (self.machine[stat], stat.meaning()));
        let milestones = self.milestones.into_iter().zip(Milestone::VARIANTS.iter().map(meaning));
        [
            ("Faults that took effect", faults.collect()),
            ("Paths of the machine", machine.collect()),
            ("Recovery, clients and checks", milestones.collect()),
        ]
    }
}

impl AddAssign<&Self> for Coverage {
    fn add_assign(&mut self, other: &Self) {
        let counts = self.faults.iter_mut().zip(other.faults).chain(self.milestones.iter_mut().zip(other.milestones));
        counts.for_each(|(sum, count)| *sum += count);
        self.machine += &other.machine;
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (title, rows) in self.sections() {
            writeln!(f, "{title}:")?;
            for (count, meaning) in rows {
                writeln!(f, "{:>15}  {meaning}", kafkatable::text::grouped(count))?;
            }
        }
        Ok(())
    }
}
