//! What the machine counts. The replica's metrics show some of it, and the simulator requires that all of it happens.

use std::ops::{AddAssign, Index};

use strum::{EnumCount, EnumMessage, VariantArray};

/// Each one's comment is also its text in the metrics and in the simulator's report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumMessage, VariantArray)]
pub enum Stat {
    /// Gets or lookups in the log that ran
    ReadRecord,
    /// Incs, sets or removes in the log that were applied
    AppliedRecord,
    /// Incs in the log refused for going below 0
    BelowZeroRecord,
    /// Incs in the log refused for overflow
    OverflowRecord,
    /// Records that were duplicates
    DuplicateRecord,
    /// Records that replicas wrote to prove themselves current
    BarrierRecord,
    /// Records that hold no request
    JunkRecord,
    /// Runs of offsets that Kafka never delivers
    UndeliveredOffsets,

    /// Calls answered at once as known duplicates
    DuplicateCall,
    /// Calls answered by a record that also answered another
    SharedRecord,
    /// Waiting calls that their client cancelled
    CallCancelled,
    /// Calls whose record did not come back in time
    CallExpired,
    /// Waiting calls that failed because the replica stopped serving
    CallAbandoned,
    /// Calls refused because too many were waiting
    CallOverloaded,
    /// Calls refused as too long for the topic
    CallTooLong,
    /// Batches whose write failed
    AppendFailed,
    /// Times that a barrier came back after a failed write
    WritesRecovered,

    /// Reads that a barrier proved current
    ReadProven,
    /// Reads whose barrier did not come back in time
    ReadUnproven,
    /// Waiting reads that ended because the replica stopped serving
    ReadAbandoned,
    /// Watchers that waited for the replica to reach their offset
    WatcherWaited,
    /// Watchers told that the log ends before their offset
    WatcherRewound,

    /// Pauses of the process that were noticed
    Pause,
    /// Times that the last records were read again, and were the same
    Reread,
    /// Times that such a reading was disturbed, and began again
    RereadRestarted,
    /// Fetched records and events dropped after a seek
    StaleFetch,
    /// Times that an offset was out of range, and the log still held the next one
    Relocated,
    /// Times that the log was trimmed past the replica, and it loaded a snapshot
    JumpedToSnapshot,
    /// Times that no record tied the state to the log, and it was loaded again
    Reloaded,
    /// Times that no snapshot was found for that, and the state was kept
    StateKept,
    /// Stops because the log ended before what had been applied
    Truncated,
    /// Stops because the log's records had changed
    OtherLog,
    /// Stops because the log was deleted
    Deleted,

    /// Times that Kafka was away
    KafkaAway,
    /// Times that the replica fell too far behind
    Behind,
    /// Times that no record came, and the replica connected anew
    Reconnect,
    /// Orderly stops
    Drained,

    /// Own turns on which a snapshot was published
    SnapshotTaken,
    /// Bytes of snapshots published
    SnapshotBytes,
    /// Own turns skipped because of the cap
    SnapshotOverCap,
    /// Own turns skipped because too many snapshots were waiting
    SnapshotBusy,
    /// Own turns skipped because the write failed
    SnapshotFailed,
    /// Own turns that were passed in a replay
    TurnInReplay,
    /// Own ordering entries found by reading the topic
    EntryFound,
    /// Times that turns had run past a new ordering entry
    EntryOvertaken,
    /// Failed reads or writes of the ordering topic
    EntriesFailed,
}

impl Stat {
    pub fn meaning(self) -> &'static str {
        self.get_documentation().expect("each has a comment")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stats([u64; Stat::COUNT]);

impl Default for Stats {
    fn default() -> Self {
        Self([0; Stat::COUNT])
    }
}

impl Stats {
    #[inline]
    pub(crate) fn add(&mut self, stat: Stat, count: usize) {
        self.0[stat as usize] += count as u64;
    }
}

impl Index<Stat> for Stats {
    type Output = u64;

    fn index(&self, stat: Stat) -> &u64 {
        &self.0[stat as usize]
    }
}

impl AddAssign<&Self> for Stats {
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, count)| *sum += count);
    }
}
