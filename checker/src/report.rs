//! The result of a check.

use std::{collections::BTreeMap, fmt};

use kafkatable::{Op, Outcome, Xid};
use kafkatable_kafka::snapshots::Place;
use kafkatable_runfolder::latency::Latency;

use crate::{Findings, Rule, Story};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    Pass,
    Fail,
    /// Nothing wrong was seen, but nothing was compared or evidence is missing.
    Inconclusive,
    /// There was no log to check against.
    #[default]
    Unchecked,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Inconclusive => "inconclusive",
            Self::Unchecked => "unchecked",
        }
    }
}

/// Which findings fail a check.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub strict: bool,
    pub allow: Vec<Rule>,
}

impl Policy {
    pub fn counts(&self, rule: Rule) -> bool {
        (self.strict || !rule.is_warning()) && !self.allow.contains(&rule)
    }
}

/// How much was held against the replay.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct Counts {
    pub records: u64,
    pub answers: u64,
    pub snapshots: u64,
    pub states: u64,
    /// Those with a state among them.
    pub replicas: u64,
    pub unchecked_answers: u64,
    pub unchecked_snapshots: u64,
    pub unchecked_states: u64,
    /// Of watchers.
    pub updates: u64,
    pub scans: u64,
    pub unchecked_updates: u64,
    pub unchecked_scans: u64,
}

/// From an applied inc's answer to its first delivery to each watcher that covers it; 0 if the delivery came first.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Delay {
    /// The pairs of an inc and a watcher that were measured.
    pub count: u64,
    /// Above 1 if the incs were sampled.
    pub one_inc_in: u64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub max_us: f64,
}

/// An operation that was never answered, and what the log says became of it.
#[derive(Clone, Debug)]
pub struct Unanswered {
    pub xid: Xid,
    pub key: String,
    pub op: Op,
    pub fate: Fate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Ran {
        offset: i64,
        outcome: Outcome,
    },
    /// Its client's counter reached or passed its own there, with another request.
    Overtaken {
        offset: i64,
    },
    Absent,
    Unknown,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ran { outcome: Outcome::Applied, .. } => "applied",
            Self::Ran { outcome: Outcome::Unspecified, .. } => "read",
            Self::Ran { .. } => "refused",
            Self::Overtaken { .. } => "overtaken",
            Self::Absent => "absent",
            Self::Unknown => "unknown",
        }
    }

    pub fn offset(self) -> Option<i64> {
        if let Self::Ran { offset, .. } | Self::Overtaken { offset } = self { Some(offset) } else { None }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.offset().map_or(Ok(()), |offset| write!(f, " at offset {offset}"))
    }
}

/// A snapshot in the log, and what the replay made of it.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot {
    pub offset: i64,
    pub ordering_offset: i64,
    pub place: Place,
    pub is_verified: bool,
    /// Whether kafkatable wrote it, and whether it has the clients' last answers.
    pub is_own: bool,
    pub is_abridged: bool,
}

#[derive(Default)]
pub struct Report {
    pub verdict: Verdict,
    pub policy: Policy,
    pub has_history: bool,
    pub has_watchers: bool,
    pub counts: Counts,
    /// Per rule, how many things were held to it.
    pub compared: BTreeMap<Rule, u64>,
    pub findings: Findings,
    pub stories: Vec<Story>,
    /// Why the check cannot pass, if nothing fails it.
    pub missing: Vec<String>,
    /// Oddities of the files, and what the verdict rests on.
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Damage that ended the reading. What lies before it was checked.
    pub damage: Option<String>,
    pub unanswered: Vec<Unanswered>,
    /// By offset. Only if [`Options::list_snapshots`](crate::Options::list_snapshots) is set.
    pub snapshots: Vec<Snapshot>,
    pub latency: Option<Latency>,
    pub delivery: Option<Delay>,
}
