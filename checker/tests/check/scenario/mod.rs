//! Builds a run's evidence from a few short lines, and checks it. The `notation` says how they are written.

mod logs;
mod notation;
mod table;

use std::ops::Range;

use kafkatable_checker::{Finding, Policy, Report, Rule};
use kafkatable_protocol::{
    Kind,
    snapshot::{Header, Seal},
};
use kafkatable_runfolder::{Run, ShardRun, faults::Fault, watched::Delivery};
use notation::encode;
pub use notation::{Call, HistoryRow};
pub use table::{NO_LOGS, Table, keys_in};

/// One shard, or a table that has none. It starts as a closed log with an X of 1, so that a snapshot may lie at any offset.
#[derive(Clone, Default)]
pub struct Scenario {
    pub records: Vec<Vec<u8>>,
    pub snapshots: Vec<Vec<u8>>,
    pub ordering: Vec<Vec<u8>>,
    /// Offsets that are gone from the operations topic.
    pub gone: Range<i64>,
    /// The first offset of the snapshot topic.
    pub snapshots_start: i64,
    pub files: Vec<Vec<HistoryRow>>,
    pub probes: Vec<HistoryRow>,
    pub states: Vec<(String, Vec<u8>)>,
    pub deliveries: Option<Vec<Delivery>>,
    pub faults: Vec<Fault>,
    /// Its `shards` are filled in from each scenario's `noted`.
    pub run: Run,
    pub noted: ShardRun,
    pub is_live: bool,
    pub policy: Policy,
}

pub fn log(records: &str) -> Scenario {
    let encode = |text: &str| if text.trim() == "junk" { vec![0xff] } else { Call::parse(text).request().to_record() };
    let records: Vec<_> = records.split_terminator(',').map(encode).collect();
    let run = Run { snapshot_every: Some(1), ..Run::default() };
    let noted = ShardRun { log_end_after: Some(records.len() as i64), ..ShardRun::default() };
    Scenario { records, run, noted, ..Scenario::default() }
}

/// The log of a string table.
pub fn strings(records: &str) -> Scenario {
    log(records).with(|run| run.run.kind = Kind::Strings)
}

pub fn header(replica: &str, offset: i64, entry: i64, every: Option<i64>) -> Header {
    let seal = every.map(|every| Seal { every, ..Seal::default() });
    Header { replica: replica.into(), offset, ordering_offset: entry, seal }
}

impl Scenario {
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// Adds rows, with commas between them, to the last history file.
    pub fn rows(&self, rows: &str) -> Self {
        if self.files.is_empty() {
            return self.file(rows);
        }
        self.with(|run| run.files.last_mut().unwrap().extend(rows.split_terminator(',').map(HistoryRow::parse)))
    }

    /// Adds a history file, with a clock of its own.
    pub fn file(&self, rows: &str) -> Self {
        self.with(|run| run.files.push(Vec::new())).rows(rows)
    }

    pub fn probe(&self, row: &str) -> Self {
        self.with(|run| run.probes.push(HistoryRow::parse(row)))
    }

    pub fn snapshot(&self, replica: &str, offset: i64, state: &str) -> Self {
        self.snapshot_as(&header(replica, offset, offset, None), state)
    }

    /// One that kafkatable wrote.
    pub fn own_snapshot(&self, replica: &str, offset: i64, state: &str) -> Self {
        self.snapshot_as(&header(replica, offset, offset, Some(1)), state)
    }

    pub fn snapshot_as(&self, header: &Header, state: &str) -> Self {
        self.with(|run| run.snapshots.push(encode(header, state)))
    }

    pub fn state(&self, replica: &str, offset: i64, state: &str) -> Self {
        self.with(|run| run.states.push((replica.into(), encode(&header(replica, offset, offset, None), state))))
    }

    pub fn queue(&self, replicas: &str) -> Self {
        let entry =
            |name: &str| kafkatable_protocol::wire::SnapshotOrdering { replica_id: name.into(), ..Default::default() };
        let entries = replicas.split_whitespace().map(|name| prost::Message::encode_to_vec(&entry(name)));
        self.with(|run| run.ordering.extend(entries))
    }

    pub fn every(&self, every: Option<u32>) -> Self {
        self.with(|run| run.run.snapshot_every = every)
    }

    pub fn open(&self) -> Self {
        self.with(|run| run.noted.log_end_after = None)
    }

    pub fn without(&self, offsets: Range<i64>) -> Self {
        self.with(|run| run.gone = offsets)
    }

    pub fn strict(&self) -> Self {
        self.with(|run| run.policy.strict = true)
    }

    pub fn saw(&self, deliveries: &[&str]) -> Self {
        self.with(|run| run.deliveries = Some(deliveries.iter().copied().map(notation::delivery).collect()))
    }

    /// As a table without shards.
    pub fn whole(&self) -> Table {
        Table::of([self.clone()])
    }

    pub fn check_in_memory(&self) -> Report {
        self.whole().check_in_memory()
    }

    #[track_caller]
    pub fn gives(&self, expected: &str) -> Report {
        self.whole().gives(expected)
    }
}

/// The verdict, and then each rule that was broken with the replica that is blamed: `fail, lost-write r1`.
pub fn summary(report: &Report) -> String {
    let blamed = |(rule, replica, _): (Rule, Option<&str>, _)| format!(", {rule} {}", replica.unwrap_or("-"));
    report.verdict.name().to_owned() + &report.findings.iter().map(blamed).collect::<String>()
}

pub fn details(report: &Report) -> String {
    let findings = report.findings.iter().flat_map(|(.., group)| group.kept.iter().take(3));
    let messages: Vec<_> = findings.map(|finding| &finding.message).chain(&report.missing).collect();
    format!("{messages:#?}")
}

#[track_caller]
pub fn first(report: &Report, rule: Rule) -> &Finding {
    report.findings.iter().find(|&(of, ..)| of == rule).map(|(.., group)| &group.kept[0]).unwrap()
}

#[track_caller]
pub fn assert_says<'a>(lines: impl IntoIterator<Item = &'a String>, text: &str) {
    let lines: Vec<_> = lines.into_iter().collect();
    assert!(lines.iter().any(|line| line.contains(text)), "{text:?} is not in {lines:#?}");
}
