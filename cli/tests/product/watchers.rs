//! `--watchers` in `run` and `loadgen`.

use std::fs;

use serde_json::Value;

use crate::support::{Sandbox, Table};

#[track_caller]
fn assert_compared_live_reads(summary: &Value) {
    let count = |name: &str| summary["compared"][name].as_u64().unwrap();
    assert!(summary["verdict"] == "pass" && count("updates") > 0 && count("scans") > 0, "{summary}");
    let [p50, p99, max] = ["p50_us", "p99_us", "max_us"].map(|name| summary["delivery"][name].as_f64().unwrap());
    assert!(p50 <= p99 && p99 <= max, "{summary}");
}

#[test]
fn a_run_with_watchers_passes_and_its_folder_checks_again() {
    let sandbox = Sandbox::new();
    sandbox.run("-n 3000 --watchers 4 --watch-interval 10ms --strict -o out").exits(0).says("Delivery");
    let summary = sandbox.summary("out");
    assert_compared_live_reads(&summary);
    sandbox.kafkatable("checker out -o again").exits(0).says("updates");
    let again = sandbox.summary("again");
    assert_eq!((&again["compared"], &again["delivery"]), (&summary["compared"], &summary["delivery"]));

    let bytes = fs::read(sandbox.path("out/watched.pb")).unwrap();
    fs::write(sandbox.path("out/watched.pb"), &bytes[..bytes.len() / 2]).unwrap();
    sandbox.kafkatable("checker out").exits(3).says("deliveries that its run wrote");
    fs::remove_file(sandbox.path("out/watched.pb")).unwrap();
    sandbox.kafkatable("checker out").exits(3).says("is gone");
}

#[test]
fn a_run_without_watchers_leaves_no_trace_of_them() {
    let sandbox = Sandbox::new();
    sandbox.run("-n 100 -o out").exits(0);
    assert!(!sandbox.path("out/watched.pb").exists() && !sandbox.read("out/run.json").contains("watch"));
    assert!(sandbox.summary("out")["delivery"].is_null());
}

#[test]
fn loadgen_checks_its_watchers_against_kafka_and_gives_their_delay_without_it() {
    let table = Table::new();
    let replica = table.replica("r1");
    let command = format!("loadgen {} -n 500 --watchers 2 --watch-interval 0s", replica.address);
    table.kafkatable(&format!("{command} -o checked")).exits(0);
    assert_compared_live_reads(&table.sandbox.summary("checked"));
    table.sandbox.kafkatable(&format!("{command} -o unchecked")).exits(0);
    let summary = table.sandbox.summary("unchecked");
    assert!(summary["verdict"] == "unchecked" && summary["delivery"]["p50_us"].is_number(), "{summary}");
}
