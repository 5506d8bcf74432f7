//! The rules, and what is found against them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use kafkatable_protocol::{Request, Xid, text::Quoted};
use kafkatable_runfolder::EdgeCase;
use strum::{Display, IntoStaticStr, VariantArray};

use crate::{digest::Digest, history::History, token::Token};

/// The findings of one rule and replica that are kept whole. The rest are counted.
const KEPT_MAX: usize = 100;

/// In the order in which findings at one offset are told: causes before symptoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    WrongShard,
    UnrequestedRecord,
    RejectedWrite,
    LostWrite,
    ExactlyOnce,
    NegativeValue,
    RealTimeOrder,
    WrongAnswer,
    SnapshotState,
    ReplicaState,
    SavedAnswer,
    WatchState,
    Liveness,
    SnapshotTurn,
    LogHygiene,
}

impl Rule {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn promise(self) -> &'static str {
        match self {
            Self::WrongShard => "each record lies in the shard of its key",
            Self::UnrequestedRecord => {
                "a record under an xid of the history matches a row, and in a run so does every write"
            }
            Self::RejectedWrite => "a write that got only final errors did not run",
            Self::LostWrite => "each acknowledged write is in the log",
            Self::ExactlyOnce => "no duplicate is applied again, and no client's counter goes back",
            Self::NegativeValue => "no value is below zero",
            Self::RealTimeOrder => "what was answered before another operation began comes before it in the log",
            Self::WrongAnswer => "each answer equals the replay",
            Self::SnapshotState => "each snapshot equals the replay at its offset",
            Self::ReplicaState => "each replica's state equals the replay at its offset",
            Self::SavedAnswer => "a kafkatable replica keeps the answer to each client's last write",
            Self::WatchState => "watchers and scans see the replay at their offsets, and are not left behind",
            Self::Liveness => "once faults have healed, each replica answers, catches up and takes snapshots",
            Self::SnapshotTurn => "each snapshot lies on a turn of its author",
            Self::LogHygiene => "every record decodes, and no xid is used for two requests",
        }
    }

    pub fn is_warning(self) -> bool {
        matches!(self, Self::SnapshotTurn | Self::LogHygiene)
    }

    pub fn severity(self) -> &'static str {
        if self.is_warning() { "warning" } else { "error" }
    }

    /// Whether a finding shows that the replica's state has left the replay's.
    pub(crate) fn shows_divergence(self) -> bool {
        matches!(self, Self::WrongAnswer | Self::SnapshotState | Self::ReplicaState)
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::all()
            .find(|rule| rule.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| format!("the rules are {}", Self::all().map(Self::name).collect::<Vec<_>>().join(", ")))
    }
}

/// One violation. `message` is safe to print; the names and the key are as users gave them.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub offset: Option<i64>,
    /// On its history's clock.
    pub time_ns: Option<i64>,
    pub client: Option<String>,
    pub counter: Option<i32>,
    pub key: Option<String>,
    pub expected: String,
    pub observed: String,
    pub message: String,
    /// A mistake with which a replay gives exactly what was seen. It is never a guess.
    pub cause: Option<String>,
    pub(crate) subject: Subject,
    /// What the replica had for `key`, if that value is all that is wrong.
    pub(crate) value: Option<Token>,
}

/// What a finding was made in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Subject {
    #[default]
    Other,
    PackedAttempt(u32),
    /// A snapshot or a state, by its place among the claims.
    Claim(usize, Digest),
}

impl Finding {
    /// A finding about one attempt. The message goes on from "REPLICA answered REQUEST".
    pub(crate) fn of_row(history: &History, row: u32, offset: Option<i64>, message: impl fmt::Display) -> Self {
        let request = history.request(row);
        let is_reply = history.row(row).result().map_or_else(|code| code.is_final(), |_| true);
        let verb = if is_reply { "answered" } else { "did not answer" };
        Self {
            offset,
            time_ns: Some(history.row(row).end_ns()),
            client: Some(request.client.to_owned()),
            counter: Some(request.counter),
            key: Some(request.key.to_owned()),
            message: format!("{} {verb} {request} {message}", Quoted(history.replica_of(row))),
            subject: Subject::PackedAttempt(row),
            ..Self::default()
        }
    }

    /// A finding about the record at `offset`.
    pub(crate) fn of_record(offset: i64, request: Request<'_>, message: String) -> Self {
        let (client, key) = (Some(request.client.to_owned()), Some(request.key.to_owned()));
        Self { offset: Some(offset), client, counter: Some(request.counter), key, message, ..Self::default() }
    }

    pub(crate) fn showing(self, expected: impl ToString, observed: impl ToString) -> Self {
        Self { expected: expected.to_string(), observed: observed.to_string(), ..self }
    }

    /// The name of the fixed edge case that its key or its client belongs to.
    pub fn edge_case(&self) -> Option<&str> {
        self.key.iter().chain(&self.client).find_map(|name| EdgeCase::name_in(name))
    }

    pub fn xid(&self) -> Option<Xid> {
        Some(Xid { client: self.client.clone()?, counter: self.counter? })
    }

    pub(crate) fn order(&self) -> (i64, Option<i64>) {
        (self.offset.unwrap_or(i64::MAX), self.time_ns)
    }
}

/// The findings of one rule against one replica, or against nobody in particular.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub count: u64,
    /// The first few, by offset.
    pub kept: Vec<Finding>,
    /// The edge cases of the findings that were only counted.
    pub(crate) unkept_edge_cases: BTreeSet<String>,
}

impl Group {
    /// The names of the edge cases in which it has a finding. A name may come several times.
    pub fn edge_cases(&self) -> impl Iterator<Item = &str> {
        self.kept.iter().filter_map(Finding::edge_case).chain(self.unkept_edge_cases.iter().map(String::as_str))
    }

    fn tidy(&mut self) {
        self.kept.sort_by_key(Finding::order);
        let unkept = self.kept.split_off(KEPT_MAX.min(self.kept.len()));
        self.unkept_edge_cases.extend(unkept.iter().filter_map(Finding::edge_case).map(str::to_owned));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub(crate) groups: BTreeMap<(Option<String>, Rule), Group>,
}

impl Findings {
    #[cold]
    pub(crate) fn add(&mut self, rule: Rule, replica: Option<&str>, finding: Finding) {
        self.merge(rule, replica, Group { count: 1, kept: vec![finding], ..Group::default() });
    }

    #[cold]
    pub(crate) fn add_for_row(&mut self, rule: Rule, history: &History, finding: Finding) {
        let Subject::PackedAttempt(row) = finding.subject else { return self.add(rule, None, finding) };
        self.add(rule, Some(history.replica_of(row)), finding);
    }

    pub(crate) fn merge(&mut self, rule: Rule, replica: Option<&str>, more: Group) {
        let group = self.groups.entry((replica.map(str::to_owned), rule)).or_default();
        group.count += more.count;
        group.kept.extend(more.kept);
        group.unkept_edge_cases.extend(more.unkept_edge_cases);
        if group.kept.len() > 2 * KEPT_MAX {
            group.tidy();
        }
    }

    /// A history knows a replica by its address, and a snapshot by its name. `names` maps the one to the other.
    pub(crate) fn blame_by_name(&mut self, names: &BTreeMap<String, String>) {
        for ((replica, rule), group) in std::mem::take(&mut self.groups) {
            self.merge(rule, replica.as_ref().map(|known| names.get(known).unwrap_or(known).as_str()), group);
        }
    }

    pub(crate) fn tidy(&mut self) {
        self.groups.retain(|_, group| group.count > 0);
        self.groups.values_mut().for_each(Group::tidy);
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rule, Option<&str>, &Group)> {
        self.groups.iter().map(|((replica, rule), group)| (*rule, replica.as_deref(), group))
    }

    pub fn count(&self, rule: Rule) -> u64 {
        self.iter().filter(|&(of, ..)| of == rule).map(|(.., group)| group.count).sum()
    }
}
