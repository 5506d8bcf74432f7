//! The result of a check.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use kafkatable_log::{snapshots::Place, trust::Trust};
use kafkatable_protocol::{Op, Outcome, Shard, Xid};
use kafkatable_runfolder::latency::Latency;

use crate::{Finding, Findings, Rule, Story, explain::story::STORIES_MAX};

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

impl Counts {
    fn add(&mut self, other: Self) {
        self.records += other.records;
        self.answers += other.answers;
        self.snapshots += other.snapshots;
        self.states += other.states;
        self.replicas += other.replicas;
        self.unchecked_answers += other.unchecked_answers;
        self.unchecked_snapshots += other.unchecked_snapshots;
        self.unchecked_states += other.unchecked_states;
        self.updates += other.updates;
        self.scans += other.scans;
        self.unchecked_updates += other.unchecked_updates;
        self.unchecked_scans += other.unchecked_scans;
    }
}

/// From an applied write's answer to its first delivery to each watcher that covers it; 0 if the delivery came first.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Delay {
    /// The pairs of a write and a watcher that were measured.
    pub count: u64,
    /// Above 1 if the writes were sampled.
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
            Self::Ran { outcome: Outcome::Applied | Outcome::NotFound, .. } => "applied",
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
    pub trust: Trust,
    /// Neither holds if the replay started from it, or did not cover it.
    pub is_verified: bool,
    pub is_wrong: bool,
    /// Whether the clients' last answers were left out.
    pub is_abridged: bool,
}

#[derive(Default)]
pub struct Report {
    pub verdict: Verdict,
    pub policy: Policy,
    pub has_history: bool,
    pub has_watchers: bool,
    /// Those that were not checked, on purpose.
    pub shards_left_out: u64,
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

impl Report {
    /// Takes in what was found in one shard. Each of its sentences names the shard, since its offsets are its own.
    pub(crate) fn absorb(&mut self, shard: Shard, part: Self) {
        let label = shard.label();
        let named = |text: String| format!("{label}{text}");
        let name = |finding: &mut Finding| finding.message.insert_str(0, &label);
        self.counts.add(part.counts);
        part.compared.into_iter().for_each(|(rule, count)| *self.compared.entry(rule).or_default() += count);
        for ((replica, rule), mut group) in part.findings.groups {
            group.kept.iter_mut().for_each(name);
            self.findings.merge(rule, replica.as_deref(), group);
        }
        for mut story in part.stories {
            name(&mut story.finding);
            self.stories.push(story);
        }
        self.missing.extend(part.missing.into_iter().map(named));
        self.warnings.extend(part.warnings.into_iter().map(named));
        self.notes.extend(part.notes.into_iter().map(named));
        self.damage = self.damage.take().or(part.damage);
        self.unanswered.extend(part.unanswered);
        self.snapshots.extend(part.snapshots);
    }

    /// Once every shard has been taken in.
    pub(crate) fn conclude(&mut self) {
        self.findings.tidy();
        keep_foremost(&mut self.stories, &self.policy);
        self.verdict = if self.findings.iter().any(|(rule, ..)| self.policy.counts(rule)) {
            Verdict::Fail
        } else if self.missing.is_empty() && self.damage.is_none() {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        };
    }
}

/// Of the stories of several shards, keeps each replica's first, and those that decide the verdict before the rest.
fn keep_foremost(stories: &mut Vec<Story>, policy: &Policy) {
    // A key in the wrong shard is why the right one lacks it.
    stories.sort_by_key(|story| (!policy.counts(story.rule), story.rule != Rule::WrongShard));
    let mut told = BTreeSet::new();
    stories.retain(|story| told.insert(story.replica.clone()));
    stories.truncate(STORIES_MAX);
}
