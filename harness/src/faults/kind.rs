//! The kinds of fault, and their names in `--faults` and in `faults.csv`.

use std::fmt;

use kafkatable_runfolder::faults::JUNK;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    Kill,
    Pause,
    Join,
    Partition,
    Delay,
    Late,
    Junk,
    Broker,
}

use FaultKind::*;

pub(super) const NAMES: [(FaultKind, &str); 8] = [
    (Kill, "kill"),
    (Pause, "pause"),
    (Join, "join"),
    (Partition, "partition"),
    (Delay, "delay"),
    (Late, "late"),
    (Junk, JUNK),
    (Broker, "broker"),
];

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[*self as usize].1)
    }
}
