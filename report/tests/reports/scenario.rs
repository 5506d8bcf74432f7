//! A made-up run: one client raises one key, or sets it and looks it up, and the replicas answer in turn.

use std::{collections::BTreeSet, fs, ops::Range, path::Path};

use kafkatable_checker::{Evidence, Options, Policy, Report, check};
use kafkatable_log::{Entry, Error, Log, Record, Topic, Topics, Visit};
use kafkatable_protocol::{Kind, Op, Request, Shape, Shard};
use kafkatable_report::Results;
use kafkatable_runfolder::{Run, RunFolder, faults::Fault, history};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone)]
pub struct Scenario {
    pub key: String,
    pub text: String,
    pub replicas: Vec<String>,
    pub operations: i32,
    pub gap_ns: i64,
    pub latency_ns: i64,
    /// The first so many replicas answer -3 to every inc and lookup.
    pub liars: usize,
    /// The last so many operations run, but their answers are lost.
    pub unanswered: i32,
    pub has_log: bool,
    pub policy: Policy,
    pub run: Run,
    pub faults: Vec<Fault>,
    pub thresholds: Vec<&'static str>,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            key: "k".into(),
            text: "v".into(),
            replicas: vec!["r1".into(), "r2".into()],
            operations: 1000,
            gap_ns: 5_000_000,
            latency_ns: 1_000_000,
            liars: 0,
            unanswered: 0,
            has_log: true,
            policy: Policy::default(),
            run: Run {
                command: ["kafkatable", "run", "--threshold", "p99<1s"].map(Into::into).into(),
                ..Run::on(Shape::default())
            },
            faults: Vec::new(),
            thresholds: Vec::new(),
        }
    }
}

impl Scenario {
    pub fn failing() -> Self {
        Self { liars: 1, ..Self::default() }
    }

    pub fn write(&self) -> Written {
        self.write_changed(|_| {})
    }

    pub fn write_changed(&self, change: impl FnOnce(&mut Report)) -> Written {
        let folder = tempfile::tempdir().unwrap();
        Written { results: self.write_into(folder.path(), change), folder }
    }

    pub fn write_into(&self, path: &Path, change: impl FnOnce(&mut Report)) -> Results {
        let folder = RunFolder::at(path);
        folder.write_run(&self.run).unwrap();
        self.write_history(&folder.history());
        if self.run.shards[0].cluster.as_ref().is_some_and(|cluster| cluster.healed.is_some()) {
            RunFolder::write_whole(&folder.probes(), history::HEADER.as_bytes()).unwrap();
        }
        let mut evidence = Evidence { faults: self.faults.clone(), ..Evidence::default() };
        evidence.add_folder(&folder).unwrap();
        let mut logs: Vec<_> =
            self.run.shape().shards.all().filter(|_| self.has_log).map(|shard| self.log(shard)).collect();
        let options = Options { policy: self.policy.clone(), latency_folder: Some(path), ..Options::default() };
        let mut report = check(&evidence, &mut logs, &options).unwrap();
        change(&mut report);
        let thresholds: Vec<_> = self.thresholds.iter().map(|text| text.parse().unwrap()).collect();
        let results = Results::new(report, evidence.runs, evidence.faults, &thresholds, path);
        results.write().unwrap();
        results
    }

    /// In a string table, each odd counter sets the key to `text`.
    fn op(&self, counter: i32) -> Op<&str> {
        match self.run.kind {
            Kind::Counters => Op::Inc(1),
            Kind::Strings if counter % 2 == 1 => Op::Set(&self.text),
            Kind::Strings => Op::Lookup,
        }
    }

    fn log(&self, shard: Shard) -> Memory {
        let record = |counter| Request { client: "c", counter, key: &self.key, op: self.op(counter) }.to_record();
        let records = (1..=self.operations).filter(|_| shard.holds(&self.key)).map(record).collect();
        Memory(Topics::new("t", self.run.kind, shard, &BTreeSet::new()).unwrap(), records)
    }

    fn write_history(&self, path: &Path) {
        let mut history = csv::Writer::from_path(path).unwrap();
        history.write_record("client,counter,op,key,amount,replica,start_ns,end_ns,status,value".split(',')).unwrap();
        for counter in 1..=self.operations {
            let replica = (counter - 1) as usize % self.replicas.len();
            let start_ns = i64::from(counter - 1) * self.gap_ns;
            let (op, is_answered) = (self.op(counter), counter <= self.operations - self.unanswered);
            let value = match op {
                Op::Set(text) => text.to_owned(),
                _ if !is_answered => String::new(),
                _ if replica < self.liars => "-3".to_owned(),
                Op::Lookup => self.text.clone(),
                _ => counter.to_string(),
            };
            let (method, status) = (op.method().name(), if is_answered { "ok" } else { "unavailable" });
            let (name, end_ns) = (&self.replicas[replica], start_ns + self.latency_ns);
            history
                .serialize(("c", counter, method, &self.key, op.amount(), name, start_ns, end_ns, status, value))
                .unwrap();
        }
        history.flush().unwrap();
    }
}

pub fn fault(name: &str, start_ns: i64, end_ns: i64) -> Fault {
    Fault { fault: name.into(), target: "r1".into(), start_ns, end_ns, ..Fault::default() }
}

pub struct Written {
    pub results: Results,
    pub folder: TempDir,
}

impl Written {
    pub fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.file("summary.json")).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<csv::StringRecord> {
        csv::Reader::from_reader(self.file(name).as_bytes()).records().map(Result::unwrap).collect()
    }

    /// What `junit.xml` says of a case: `failure`, `error`, `skipped` or `passed`.
    pub fn case(&self, name: &str) -> String {
        let xml = self.file("junit.xml");
        let document = roxmltree::Document::parse(&xml).unwrap();
        let case = document.descendants().find(|node| node.attribute("name") == Some(name)).unwrap();
        case.first_element_child().unwrap().tag_name().name().replace("system-out", "passed")
    }
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

struct Memory(Topics, Vec<Vec<u8>>);

impl Log for Memory {
    fn topics(&self) -> &Topics {
        &self.0
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        Ok(0..if topic == Topic::Operations { self.1.len() as i64 } else { 0 })
    }

    fn read(&mut self, _: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        for offset in offsets {
            visit(Entry::Record(Record { offset, timestamp_ms: 0, value: Some(&self.1[offset as usize]) }));
        }
        Ok(())
    }
}
