//! The faults that a scenario is made of.

use std::{fmt, ops::RangeInclusive};

use strum::{EnumCount, EnumMessage, VariantArray};

/// As a fault's length: it lasts until the world is healed, and on a replica that is not healed, to the end.
pub const FOREVER: u64 = u64::MAX / 2;

/// Each one's comment is also its text in reports and stories.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumMessage, VariantArray)]
pub enum FaultKind {
    /// The replica is killed
    Crash,
    /// The replica is told to stop
    Stop,
    /// The replica's process is paused
    Pause,
    /// The replica's clock jumps ahead
    ClockJump,

    /// Clients cannot reach the replica
    ClientPartition,
    /// Some calls to the replica are lost, and some of its answers
    LostMessages,
    /// Calls to the replica and its answers take seconds
    LateMessages,
    /// Some calls reach the replica twice
    RepeatedCalls,

    /// The replica cannot reach Kafka
    KafkaPartition,
    /// The replica's questions about the log's end fail
    UnconfirmedEnd,
    /// Some of the replica's writes fail
    LostAppends,
    /// Some of the replica's writes fail, though a part of them is in the log
    LostAcks,
    /// Some of the replica's writes fail, and reach the log later
    LateAppends,
    /// Some of the replica's writes reach the log twice
    RepeatedAppends,
    /// The replica's writes take seconds
    SlowAppends,
    /// The replica's writes of snapshots and ordering entries take seconds
    SlowSnapshots,
    /// The replica's fetches take seconds
    SlowFetches,
    /// The replica's reader keeps losing its connection
    BrokenFetches,

    /// Kafka is down
    KafkaDown,
    /// A broker denies that the operations topic exists
    TopicDenied,
    /// Kafka's leader is replaced, and the replicas stay with the old one
    DeposedLeader,
    /// The same, and the replicas are told the old leader's end of the log
    BelievedLeader,

    /// Records without a request are written to the log
    Junk,
    /// The log gets offsets that Kafka never delivers
    Markers,
    /// Another client writes a burst of requests
    ForeignBurst,
    /// A Java replica publishes a right snapshot, and joins the queue
    ForeignSnapshot,
    /// A snapshot is published that is wrong, mislabelled or damaged
    BadSnapshot,

    /// The operator trims the table
    Trim,
    /// The log is trimmed right up to its newest snapshot
    TightTrim,
    /// A retention limit drops all records and all snapshots
    Expire,
    /// The operator deletes the table, and restores it under the same name
    Restore,
    /// The log loses its last records
    Truncate,
    /// The log's last records are replaced, and the very last is the same again
    Rewrite,
    /// The operations topic is made anew, and filled with other records
    Recreate,
}

impl FaultKind {
    pub fn meaning(self) -> &'static str {
        self.get_documentation().expect("each has a comment")
    }

    /// Whether it strikes all replicas, and not only the one that the fault names.
    pub fn is_global(self) -> bool {
        self as usize >= Self::KafkaDown as usize
    }

    /// How long it may last, in milliseconds. `None` if it is over at once.
    pub fn lengths_ms(self) -> Option<RangeInclusive<u64>> {
        match self {
            Self::TopicDenied => Some(50..=700),
            Self::ClockJump => None,
            _ => ((self as usize) < Self::Junk as usize).then_some(50..=20_000),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub at_ms: u64,
    pub lasts_ms: u64,
    /// Counted through all shards, from 0. A fault of the log strikes this replica's shard.
    pub replica: usize,
}

impl Fault {
    pub fn strikes(&self, replica: usize) -> bool {
        self.kind.is_global() || self.replica == replica
    }

    pub fn cuts_from_kafka(&self, replica: usize) -> bool {
        matches!(self.kind, FaultKind::KafkaPartition | FaultKind::KafkaDown) && self.strikes(replica)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.meaning())?;
        if !self.kind.is_global() {
            write!(f, " (r{})", self.replica + 1)?;
        }
        match self.lasts_ms {
            0 => Ok(()),
            FOREVER => f.write_str(", from now on"),
            ms => write!(f, ", for {:.3} s", ms as f64 / 1e3),
        }
    }
}
