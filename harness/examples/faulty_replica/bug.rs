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
}

/// Each bug, the rules of which any one catches it, and what it does. A bug's number is its place here, from 1.
#[rustfmt::skip]
pub const CATALOGUE: [(Bug, &str, &str); 30] = {
    use Bug::*;
    [
        (NoFloorAtZero, "negative-value", "lets an inc take a value below zero"),
        (WrapsOnOverflow, "negative-value", "lets a sum past 2,147,483,647 wrap around"),
        (EqualCounterIsNew, "exactly-once", "runs a client's last request again when it is resent"),
        (FindsDuplicatesOnArrivalOnly, "exactly-once", "checks calls for duplicates, but applies every record"),
        (UnknownClientIsAtZero, "wrong-answer", "drops a new client's requests until its counter is above 0"),
        (GetKeepsCounter, "snapshot-state", "does not record the counter of a get"),
        (RefusalKeepsCounter, "snapshot-state", "does not record the counter of a refused inc"),
        (AppliesIncOnArrival, "wrong-answer", "applies its own callers' incs ahead of the log"),
        (AnswersGetLocally, "wrong-answer", "answers gets from memory, however far it lags"),
        (AnswersIncBeforeWriting, "real-time-order", "answers an inc a few milliseconds before it writes it"),
        (AnswersOkOnFailedWrite, "lost-write", "answers OK to an inc that Kafka did not take"),
        (AltersAmounts, "unrequested-record", "writes about one inc in 200 with another amount"),
        (AnswersDuplicateGetWithZero, "wrong-answer", "answers 0 to a resent get"),
        (JoinsXidAsText, "wrong-answer,liveness", "takes the waiting calls (c1, 11) and (c11, 1) for one"),
        (ForgetsFirstOfTwoCalls, "liveness", "forgets a waiting call when another comes with its xid"),
        (StopsAtJunk, "liveness", "stops reading the log at an undecodable record, and keeps its port open"),
        (LabelsSnapshotTooLate, "snapshot-state", "labels a snapshot with the offset of a record that it lacks"),
        (CopiesWhileApplying, "snapshot-state", "copies a snapshot's content while later records are applied"),
        (PublishesNoCounters, "snapshot-state", "publishes snapshots without the clients' counters"),
        (CountsTurnsFromStart, "snapshot-turn", "counts turns from its own start, not from offset 0"),
        (ResumesPastSnapshot, "wrong-answer,replica-state", "skips the 200 records after the snapshot that it loads"),
        (LoadsNoCounters, "exactly-once,replica-state", "forgets the clients' counters when it loads a snapshot"),
        (MergesOlderSnapshot, "wrong-answer,replica-state", "loads an old snapshot that came late over the newest"),
        (RestartsEmpty, "wrong-answer", "starts with an empty table at the end of the log"),
        (StopsPublishingAfterPause, "liveness", "publishes no more snapshots once it has been paused"),
        (DropsAChange, "watch-state", "leaves a changed key out of every third update to a watcher"),
        (TearsScans, "watch-state", "reads half of a scan's keys after later records are applied"),
        (ScansAnOldView, "watch-state", "answers a scan from the view that it took for the scan before"),
        (SendsWatchersBack, "watch-state", "now and then sends a watcher an older state again"),
        (LeavesWatchersBehind, "watch-state", "sends a watcher only heartbeats after its first update"),
    ]
};

impl FromStr for Bug {
    type Err = String;

    fn from_str(number: &str) -> Result<Self, String> {
        let entry = number.parse::<usize>().ok().and_then(|number| CATALOGUE.get(number.checked_sub(1)?));
        entry.map(|&(bug, ..)| bug).ok_or_else(|| format!("the bugs are numbered from 1 to {}", CATALOGUE.len()))
    }
}
