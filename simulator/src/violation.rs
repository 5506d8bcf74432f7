//! How a run can fail.

use std::fmt;

use strum::EnumMessage;

/// Each one's comment is also its text in a story.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumMessage)]
pub enum Promise {
    /// The checker passes every answer, snapshot, state, scan and update
    Checker,
    /// No assertion fails
    NoPanic,
    /// What a replica has applied is the start of one log
    OneLog,
    /// A replica stops only when it is told to, or when its log is lost or out of reach
    NoNeedlessExit,
    /// A replica that no fault has touched for a while serves, answers promptly and writes only what it is asked to
    NoNeedlessTrouble,
    /// A replica that cannot write, or is far behind its log, does not say that it serves
    HonestHealth,
    /// Every call and every read ends in time
    TimelyReply,
    /// A replica has at most one request of each kind open at Kafka
    OneAtATime,
    /// A replica does not read the same records over and over
    NoBusyLoop,
    /// A client gets only the errors that its requests and the faults explain
    ClientErrors,
    /// Trimming and restoring refuse no sound table
    Maintenance,
    /// Once the log and one replica of each shard are healed, clients, snapshots, scans and watchers all go on
    Liveness,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub promise: Promise,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let promise = self.promise.get_documentation().expect("each has a comment");
        write!(f, "  promise: {promise}\n  seen: {}", self.detail)
    }
}
