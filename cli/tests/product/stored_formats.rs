//! Run folders and topics that a release wrote open in every later build. `tests/stored` says how each was made.

use std::{fs, path::Path};

use kafkatable::{Op, Outcome, Request};

use crate::support::{Port, Replica, Sandbox};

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

#[test]
fn a_replica_recovers_values_and_last_answers_from_the_topics_of_0_1_0() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    copy_stored("0.1.0/topics", &sandbox.path("topics"));
    let mut broker = sandbox.spawn(&format!("broker --port {} --data topics", port.address.port()));
    broker.await_log("listening on");
    let replica = Replica::serving("r1", sandbox.spawn(&format!("replica {} r1 0 10 shop.", port.address)));
    replica.assert_logged("starting from the snapshot of offset 30 ");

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
    let audit = format!("checker --strict -o audit --kafka {} --replicas {}", port.address, replica.address);
    sandbox.kafkatable(&audit).exits(0);
    assert_eq!(sandbox.summary("audit")["compared"]["states"], 1);
}
