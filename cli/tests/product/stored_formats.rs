//! Run folders and topics that a release wrote open in every later build. `tests/stored` says how each was made.

use std::{fs, path::Path};

use kafkatable::{Op, Outcome, Request};

use crate::support::{Port, Process, Replica, Sandbox};

/// Copies a folder under `tests/stored`, because the commands write into what they open.
fn copy_stored(name: &str, copy: &Path) {
    copy_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name), copy);
}

fn copy_folder(original: &Path, copy: &Path) {
    fs::create_dir(copy).unwrap();
    for entry in fs::read_dir(original).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), copy.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

#[test]
fn a_run_folder_of_0_1_0_passes_with_all_its_evidence_compared() {
    let sandbox = Sandbox::new();
    copy_stored("0.1.0/run", &sandbox.path("run"));
    let stored = sandbox.summary("run");
    fs::remove_file(sandbox.path("run/summary.json")).unwrap();
    sandbox.kafkatable("checker run").exits(0);

    let summary = sandbox.summary("run");
    assert_eq!(summary["verdict"], "pass");
    assert_eq!(summary["operations"], 80);
    assert_eq!(summary["faults"], stored["faults"]);
    for (what, count) in
        [("records", 633), ("answers", 798), ("snapshots", 6), ("states", 8), ("updates", 50), ("scans", 9)]
    {
        assert_eq!(summary["compared"][what], count, "{what}");
    }
}

#[test]
fn a_summary_of_0_1_0_is_a_base_for_compare() {
    let sandbox = Sandbox::new();
    copy_stored("0.1.0/run", &sandbox.path("base"));
    copy_stored("0.1.0/run", &sandbox.path("new"));
    sandbox.kafkatable("checker new").exits(0);

    let output = sandbox.kafkatable("compare base new --format json").exits(0);
    let comparison: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(comparison["verdict"], "compared");
    let median_us = comparison["figures"]["p50_us"]["base"].as_f64().unwrap();
    assert!((median_us - 2845.696).abs() < 0.001, "{comparison}");
}

/// A broker that serves a copy of a release's topics.
struct StoredTopics {
    _broker: Process,
    port: Port,
    sandbox: Sandbox,
}

impl StoredTopics {
    fn of(release: &str) -> Self {
        let (sandbox, port) = (Sandbox::new(), Port::reserve());
        copy_stored(&format!("{release}/topics"), &sandbox.path("topics"));
        let mut broker = sandbox.spawn(&format!("broker --port {} --data topics", port.address.port()));
        broker.await_log("listening on");
        Self { _broker: broker, port, sandbox }
    }

    /// `table` is the prefix, and any flags.
    fn replica(&self, table: &str) -> Replica {
        let process = self.sandbox.spawn(&format!("replica {} r1 0 10 {table}", self.port.address));
        let replica = Replica::serving("r1", process);
        replica.assert_logged("starting from the snapshot of offset 30 ");
        replica
    }

    #[track_caller]
    fn assert_audit_passes(&self, replica: &Replica) {
        let audit = format!("checker --strict -o audit --kafka {} --replicas {}", self.port.address, replica.address);
        self.sandbox.kafkatable(&audit).exits(0);
        assert_eq!(self.sandbox.summary("audit")["compared"]["states"], 1);
    }
}

#[test]
fn a_replica_recovers_values_and_last_answers_from_the_topics_of_0_1_0() {
    let topics = StoredTopics::of("0.1.0");
    let replica = topics.replica("shop.");

    // The records of these two are trimmed away, so only the snapshot knows their answers.
    for (client, counter, amount, outcome, offset) in
        [("till-7", 42, 2, Outcome::Applied, 1), ("till-8", 1, -9, Outcome::BelowZero, 2)]
    {
        let answer = replica.call(Request { client, counter, key: "apples", op: Op::Inc(amount) });
        assert_eq!((answer.outcome, answer.count(), answer.offset), (outcome, Some(7), Some(offset)), "{client}");
    }
    for (key, value) in [("apples", 37), ("crème brûlée", i32::MAX), ("pears", 3)] {
        assert_eq!(replica.get(key), value, "{key}");
    }
    topics.assert_audit_passes(&replica);
}

#[test]
fn the_run_folders_of_0_2_0_pass_with_as_much_compared_as_then() {
    let sandbox = Sandbox::new();
    for folder in ["run-counters", "run-strings", "run-shards"] {
        copy_stored(&format!("0.2.0/{folder}"), &sandbox.path(folder));
        let stored = sandbox.summary(folder);
        sandbox.kafkatable(&format!("checker {folder}")).exits(0);
        let summary = sandbox.summary(folder);
        for (what, count) in stored["compared"].as_object().unwrap() {
            assert_eq!(summary["compared"][what], *count, "{folder}: {what}");
        }
        assert_eq!([&summary["operations"], &summary["faults"]], [&stored["operations"], &stored["faults"]]);
    }
}

#[test]
fn a_replica_recovers_counters_and_their_shards_from_the_topics_of_0_2_0() {
    let topics = StoredTopics::of("0.2.0");
    for (table, client, counter, key, amount, value) in [
        ("shop.", "till-7", 41, "apples", 5, 37),
        ("stock. --shard 1/2", "till-7", 1, "apples", 5, 38),
        ("stock. --shard 2/2", "till-8", 1, "pears", 7, 40),
    ] {
        let replica = topics.replica(table);
        let answer = replica.call(Request { client, counter, key, op: Op::Inc(amount) });
        assert_eq!(
            (answer.outcome, answer.count(), answer.offset),
            (Outcome::Applied, Some(amount), Some(0)),
            "{table}"
        );
        assert_eq!(replica.get(key), value, "{table}");
        topics.assert_audit_passes(&replica);
    }
}

#[test]
fn a_replica_recovers_strings_from_the_topics_of_0_2_0() {
    let topics = StoredTopics::of("0.2.0");
    let replica = topics.replica("names. --table strings");
    let answer = replica.call(Request { client: "web-4", counter: 1, key: "never", op: Op::Remove });
    assert_eq!((answer.outcome, answer.offset), (Outcome::NotFound, Some(4)));
    for (key, value) in
        [("greeting", Some("grüß dich")), ("empty", Some("")), ("gone", None), ("last", Some("only in the log"))]
    {
        assert_eq!(replica.lookup(key).as_deref(), value, "{key}");
    }
    topics.assert_audit_passes(&replica);
}
