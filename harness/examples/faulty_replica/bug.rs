//! The seeded bugs. Search for a variant's name to find the place where it is made.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    NoFloorAtZero,
    WrapsOnOverflow,
    EqualCounterIsNew,
    FindsDuplicatesOnArrivalOnly,
    UnknownClientIsAtZero,
    GetKeepsCounter,
    RefusalKeepsCounter,
    AppliesIncOnArrival,
    AnswersGetLocally,
    AnswersIncBeforeWriting,
    AnswersOkOnFailedWrite,
    AltersAmounts,
    AnswersDuplicateGetWithZero,
    JoinsXidAsText,
    ForgetsFirstOfTwoCalls,
    StopsAtJunk,
    LabelsSnapshotTooLate,
    CopiesWhileApplying,
    PublishesNoCounters,
    CountsTurnsFromStart,
    ResumesPastSnapshot,
    LoadsNoCounters,
    MergesOlderSnapshot,
    RestartsEmpty,
    StopsPublishingAfterPause,
    DropsAChange,
    TearsScans,
    ScansAnOldView,
    SendsWatchersBack,
    LeavesWatchersBehind,
    MissingIsEmpty,
    EmptyIsMissing,
    HidesRemovals,
    TakesAnyKey,
}

const COUNTERS: &str = "--table counters";
const WATCHED: &str = "--table counters --watchers 8";
const STRINGS: &str = "--table strings";
const WATCHED_STRINGS: &str = "--table strings --watchers 8";
const SHARDED_STRINGS: &str = "--table strings --shards 2";

/// Each bug, the rules of which any one catches it, the flags that `run` needs for it, and what it does. A bug's number
/// is its place here, from 1. A switch that makes a bug in both kinds of table may be listed for each.
#[rustfmt::skip]
pub const CATALOGUE: [(Bug, &str, &str, &str); 36] = {
    use Bug::*;
    [
        (NoFloorAtZero, "negative-value", COUNTERS, "lets an inc take a value below zero"),
        (WrapsOnOverflow, "negative-value", COUNTERS, "lets a sum past 2,147,483,647 wrap around"),
        (EqualCounterIsNew, "exactly-once", COUNTERS, "runs a client's last request again when it is resent"),
        (FindsDuplicatesOnArrivalOnly, "exactly-once", COUNTERS, "checks calls for duplicates, but applies every record"),
        (UnknownClientIsAtZero, "wrong-answer", COUNTERS, "drops a new client's requests until its counter is above 0"),
        (GetKeepsCounter, "snapshot-state", COUNTERS, "does not record the counter of a get"),
        (RefusalKeepsCounter, "snapshot-state", COUNTERS, "does not record the counter of a refused inc"),
        (AppliesIncOnArrival, "wrong-answer", COUNTERS, "applies its own callers' incs ahead of the log"),
        (AnswersGetLocally, "wrong-answer", COUNTERS, "answers gets from memory, however far it lags"),
        (AnswersIncBeforeWriting, "real-time-order", COUNTERS, "answers an inc a few milliseconds before it writes it"),
        (AnswersOkOnFailedWrite, "lost-write", COUNTERS, "answers OK to an inc that Kafka did not take"),
        (AltersAmounts, "unrequested-record", COUNTERS, "writes about one inc in 200 with another amount"),
        (AnswersDuplicateGetWithZero, "wrong-answer", COUNTERS, "answers 0 to a resent get"),
        (JoinsXidAsText, "wrong-answer,liveness", COUNTERS, "takes the waiting calls (c1, 11) and (c11, 1) for one"),
        (ForgetsFirstOfTwoCalls, "liveness", COUNTERS, "forgets a waiting call when another comes with its xid"),
        (StopsAtJunk, "liveness", COUNTERS, "stops reading the log at an undecodable record, and keeps its port open"),
        (LabelsSnapshotTooLate, "snapshot-state", COUNTERS, "labels a snapshot with the offset of a record that it lacks"),
        (CopiesWhileApplying, "snapshot-state", COUNTERS, "copies a snapshot's content while later records are applied"),
        (PublishesNoCounters, "snapshot-state", COUNTERS, "publishes snapshots without the clients' counters"),
        (CountsTurnsFromStart, "snapshot-turn", COUNTERS, "counts turns from its own start, not from offset 0"),
        (ResumesPastSnapshot, "wrong-answer,replica-state", COUNTERS, "skips the 200 records after the snapshot that it loads"),
        (LoadsNoCounters, "exactly-once,replica-state", COUNTERS, "forgets the clients' counters when it loads a snapshot"),
        (MergesOlderSnapshot, "wrong-answer,replica-state", COUNTERS, "loads an old snapshot that came late over the newest"),
        (RestartsEmpty, "wrong-answer", COUNTERS, "starts with an empty table at the end of the log"),
        (StopsPublishingAfterPause, "liveness", COUNTERS, "publishes no more snapshots once it has been paused"),
        (DropsAChange, "watch-state", WATCHED, "leaves a changed key out of every third update to a watcher"),
        (TearsScans, "watch-state", WATCHED, "reads half of a scan's keys after later records are applied"),
        (ScansAnOldView, "watch-state", WATCHED, "answers a scan from the view that it took for the scan before"),
        (SendsWatchersBack, "watch-state", WATCHED, "now and then sends a watcher an older state again"),
        (LeavesWatchersBehind, "watch-state", WATCHED, "sends a watcher only heartbeats after its first update"),
        (AnswersGetLocally, "wrong-answer", STRINGS, "answers lookups from memory, however far it lags"),
        (FindsDuplicatesOnArrivalOnly, "exactly-once", STRINGS, "applies a set again when the log holds it twice"),
        (MissingIsEmpty, "wrong-answer", STRINGS, "reports a missing key as an empty string"),
        (EmptyIsMissing, "wrong-answer", STRINGS, "reports an empty string as a missing key"),
        (HidesRemovals, "watch-state", WATCHED_STRINGS, "never tells a watcher that a key was removed"),
        (TakesAnyKey, "wrong-shard", SHARDED_STRINGS, "takes keys that belong to another shard"),
    ]
};

impl FromStr for Bug {
    type Err = String;

    fn from_str(number: &str) -> Result<Self, String> {
        let entry = number.parse::<usize>().ok().and_then(|number| CATALOGUE.get(number.checked_sub(1)?));
        entry.map(|&(bug, ..)| bug).ok_or_else(|| format!("the bugs are numbered from 1 to {}", CATALOGUE.len()))
    }
}
