//! Joins scenarios into one table's evidence, and checks it.

use std::path::Path;

use kafkatable_checker::{Error, Evidence, HistoryFile, Options, Report, State, WatchFile, check};
use kafkatable_log::{FolderLog, Log, Topics};
use kafkatable_protocol::{Shard, Shards};
use kafkatable_runfolder::{
    Run,
    faults::Fault,
    history::{self, Attempt},
    watched,
};

use super::{HistoryRow, Scenario, details, logs::MemoryLog, summary};

pub const NO_LOGS: [FolderLog; 0] = [];

/// Keys that belong to a shard.
pub fn keys_in(shard: Shard) -> impl Iterator<Item = String> {
    (0..).map(|number| format!("k{number}")).filter(move |key| shard.holds(key))
}

/// The shards' rows share their history files, and so their clocks. The first shard has the run's settings.
#[derive(Clone)]
pub struct Table {
    pub shards: Vec<Scenario>,
    /// The number of a shard whose log is not given to the checker.
    pub left_out: Option<usize>,
    pub is_partial: bool,
}

impl Table {
    pub fn of(shards: impl IntoIterator<Item = Scenario>) -> Self {
        Self { shards: shards.into_iter().collect(), left_out: None, is_partial: false }
    }

    /// Changes the shard with this number, from 1.
    pub fn change(&self, number: usize, change: impl FnOnce(&Scenario) -> Scenario) -> Self {
        let mut changed = self.clone();
        changed.shards[number - 1] = change(&self.shards[number - 1]);
        changed
    }

    fn each(&self) -> impl Iterator<Item = (Shard, &Scenario)> {
        Shards::new(self.shards.len()).unwrap().all().zip(&self.shards)
    }

    pub fn evidence(&self, folder: &Path) -> Evidence {
        let first = &self.shards[0];
        let mut evidence = Evidence {
            runs: vec![Run { shards: self.shards.iter().map(|it| it.noted.clone()).collect(), ..first.run.clone() }],
            snapshot_every: first.run.snapshot_every,
            log_is_live: first.is_live,
            ..Evidence::default()
        };
        for number in 0..self.shards.iter().map(|it| it.files.len()).max().unwrap() {
            let rows = self.shards.iter().filter_map(|it| it.files.get(number)).flatten();
            evidence.histories.push(write_history(&folder.join(format!("history-{number}.csv")), rows));
        }
        for (shard, scenario) in self.each() {
            if !scenario.probes.is_empty() {
                let file = write_history(&folder.join(format!("probes-{}.csv", shard.number())), &scenario.probes);
                evidence.histories.push(HistoryFile { is_probe: true, ..file });
            }
            if let Some(deliveries) = &scenario.deliveries {
                let path = folder.join(format!("watched-{}.pb", shard.number()));
                let mut writer = watched::Writer::create(&path).unwrap();
                deliveries.iter().for_each(|delivery| writer.append(delivery).unwrap());
                let same_clock = vec![folder.join("history-0.csv")];
                evidence.watches.push(WatchFile { shard, path, run: Some(0), same_clock });
            }
            for (replica, bytes) in scenario.states.iter().cloned() {
                evidence.states.push(State { shard, source: format!("{replica}.pb"), replica, is_final: true, bytes });
            }
            evidence.faults.extend(scenario.faults.iter().map(|fault| Fault { shard, ..fault.clone() }));
        }
        evidence
    }

    pub fn logs(&self) -> Vec<MemoryLog<'_>> {
        let topics = |shard| Topics::new("test", self.shards[0].run.kind, shard, &Default::default()).unwrap();
        let given = self.each().filter(|(shard, _)| Some(shard.number()) != self.left_out);
        given.map(|(shard, scenario)| MemoryLog(scenario, topics(shard))).collect()
    }

    fn check_from_segments(&self) -> Report {
        let folder = tempfile::tempdir().unwrap();
        self.logs().iter().for_each(|MemoryLog(scenario, topics)| scenario.write_segments(folder.path(), topics));
        self.check_against(&mut FolderLog::open(folder.path(), None).unwrap()).unwrap()
    }

    /// For tests that check thousands of runs: writing segment files waits for the disk.
    pub fn check_in_memory(&self) -> Report {
        self.check_against(&mut self.logs()).unwrap()
    }

    pub fn check_against(&self, logs: &mut [impl Log]) -> Result<Report, Error> {
        let (folder, policy) = (tempfile::tempdir().unwrap(), self.shards[0].policy.clone());
        let options = Options { policy, is_partial: self.is_partial, ..Options::default() };
        check(&self.evidence(folder.path()), logs, &options)
    }

    /// Asserts the [`summary`], with the rows in their order and in reverse.
    #[track_caller]
    pub fn gives(&self, expected: &str) -> Report {
        let mut reversed = self.clone();
        reversed.shards.iter_mut().flat_map(|shard| &mut shard.files).for_each(|rows| rows.reverse());
        let (report, other) = (self.check_from_segments(), reversed.check_in_memory());
        assert_eq!(summary(&report), expected, "{}", details(&report));
        assert_eq!(summary(&other), expected, "with the rows reversed: {}", details(&other));
        report
    }
}

fn write_history<'a>(path: &Path, rows: impl IntoIterator<Item = &'a HistoryRow>) -> HistoryFile {
    let mut writer = csv::Writer::from_writer(history::HEADER.as_bytes().to_vec());
    for HistoryRow { call, replica, planned_ns, time_ns, result } in rows {
        let (request, start_ns, end_ns) = (call.request(), time_ns.start, time_ns.end);
        let result = result.as_ref().map(|answer| answer.borrowed()).map_err(|&code| code);
        let attempt = Attempt { request, replica, planned_ns: *planned_ns, start_ns, end_ns, result };
        history::write(&mut writer, &attempt).unwrap();
    }
    std::fs::write(path, writer.into_inner().unwrap()).unwrap();
    HistoryFile { path: path.to_owned(), is_probe: false, run: Some(0), expected_rows: None }
}
