use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{BINARY, Port, Sandbox, Table, shared_kafka, wait_until};

/// The flags that put `template` in r1's place, beside two replicas of ours.
pub fn beside_two_of_ours(template: &str) -> String {
    format!("--replica-cmd {} --replica-cmd builtin --replica-cmd builtin", shlex::try_quote(template).unwrap())
}

fn our_replica() -> String {
    format!("{} replica {{kafka}} {{name}} {{port}} {{every}} {{prefix}}", shlex::try_quote(BINARY).unwrap())
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    wait_until("all processes to end", || sandbox.processes().is_empty());
}

#[track_caller]
fn assert_r1_fails_liveness(sandbox: &Sandbox) {
    let summary = sandbox.summary("out");
    assert_eq!(summary["blamed"], json!(["r1"]));
    assert_ne!(summary["rules"]["liveness"]["violations"], 0);
    assert_nothing_is_left(sandbox);
}

#[test]
fn a_run_passes_and_the_checker_repeats_its_verdict_and_latencies() {
    let sandbox = Sandbox::new();
    sandbox.run("-d 1s --strict --snapshot-every 100").exits(0);
    assert_nothing_is_left(&sandbox);
    let summary = sandbox.summary("results/latest");
    assert_eq!((&summary["verdict"], &summary["compared"]["replicas"]), (&json!("pass"), &json!(3)));
    assert!(summary["compared"]["answers"] != 0 && summary["compared"]["snapshots"] != 0, "{summary}");
    for report in ["timeline.csv", "latency.hlog", "violations.csv", "junit.xml", "report.html", "summary.md"] {
        assert!(!sandbox.read(&format!("results/latest/{report}")).is_empty(), "{report}");
    }

    sandbox.kafkatable("checker results/latest -o again").exits(0);
    for field in ["verdict", "operations", "compared", "rules"] {
        assert_eq!(sandbox.summary("again")[field], summary[field], "{field}");
    }
    assert_eq!(sandbox.read("again/latency.csv"), sandbox.read("results/latest/latency.csv"));
}

#[test]
fn the_shortest_run_puts_each_replica_through_every_edge_case() {
    for (table, own_case) in [("counters", "maximum"), ("strings", "value-of-524288-bytes")] {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("-n 1 --edge-cases 0 --strict --table {table} -o out")).exits(0);
        let summary = sandbox.summary("out");
        let cases = summary["edge_cases"].as_array().unwrap();
        for name in [own_case, "longest-key", "key-too-long", "first-counter-0"] {
            assert!(cases.iter().any(|case| case["name"] == name), "{name}");
        }
        cases.iter().for_each(|case| assert_eq!(case["passed"], json!(["r1", "r2", "r3"]), "{case}"));
        assert_ne!(summary["rules"]["rejected-write"]["compared"], 0);
    }
}

#[test]
fn a_run_passes_under_all_faults_and_accounts_for_each() {
    let sandbox = Sandbox::new();
    sandbox.run("--faults all --strict -d 5s --seed 1 -c 16 --snapshot-every 100 -o out").exits(0);
    let done: BTreeSet<_> = sandbox.rows("out/faults.csv").into_iter().map(|row| row["fault"].clone()).collect();
    let left_out = sandbox.summary("out")["faults_left_out"].to_string();
    assert!(!done.is_empty());
    for fault in ["kill", "pause", "join", "partition", "delay", "late", "junk", "broker"] {
        assert_ne!(done.contains(fault), left_out.contains(&format!("\"{fault}\"")), "{fault}: {done:?} {left_out}");
    }
    assert!(shared_kafka().is_none() || !done.contains("broker"));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_fault_that_is_unknown_or_impossible_is_refused_by_name() {
    let (sandbox, port) = (Sandbox::new(), Port::reserve());
    sandbox.kafkatable("run --faults kill,fire").refuses("\"fire\"");
    sandbox.kafkatable(&format!("run --faults kill,broker --kafka {}", port.address)).refuses("the fault broker");
    assert!(!sandbox.path("results").exists());
}

#[test]
fn a_run_on_a_given_kafka_deletes_its_topics_unless_told_to_keep_them() {
    let table = Table::new();
    for (folder, flag, count) in [("deleted", "", 0), ("kept", "--keep-topics", 4)] {
        table
            .sandbox
            .kafkatable(&format!("run --kafka {} --replicas 1 -n 200 -o {folder} {flag}", table.kafka))
            .exits(0);
        let run = table.sandbox.json(&format!("{folder}/run.json"));
        let is_the_runs = |name: &&String| name.starts_with(run["prefix"].as_str().unwrap());
        wait_until("the topics", || table.cluster.topic_names().unwrap().iter().filter(is_the_runs).count() == count);
    }
}

#[test]
fn the_first_sigint_ends_the_load_checks_it_and_leaves_no_process() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn_run("-d 5m --rate 2000 --snapshot-every 100 -o out");
    sandbox.await_load("out");
    run.signal(Signal::SIGINT);
    run.finish().was_only_interrupted();
    let summary = sandbox.summary("out");
    assert!(summary["generator"]["interrupted"] == true && summary["compared"]["replicas"] == 3, "{summary}");
    assert_eq!(summary["missing"], serde_json::json!(["the run was interrupted"]));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_killed_run_leaves_no_process_and_never_passes() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn_run("-d 5m --rate 2000 -o out");
    sandbox.await_load("out");
    assert_eq!(sandbox.processes().iter().filter(|line| line.contains("kafkatable replica ")).count(), 3);
    run.signal(Signal::SIGKILL);
    run.finish();
    assert_nothing_is_left(&sandbox);
    assert!(!sandbox.path("out/summary.json").exists());
    sandbox.kafkatable("checker out").exits(3);
}

#[test]
fn a_replica_command_that_is_right_passes() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("-n 500 --strict -o out {}", beside_two_of_ours(&our_replica()))).exits(0);
    assert_eq!(sandbox.summary("out")["compared"]["replicas"], 3);
}

#[test]
fn a_replica_command_that_crashes_at_once_is_a_finding() {
    let sandbox = Sandbox::new();
    let flags = beside_two_of_ours("echo no luck; exit 7");
    sandbox.run(&format!("-n 200 -o out {flags}")).exits(1).says("no luck");
    assert_r1_fails_liveness(&sandbox);
}

#[test]
fn a_replica_command_that_crashes_under_load_is_a_finding() {
    let sandbox = Sandbox::new();
    let template = format!("{} & until [ -e crash ]; do sleep 0.02; done; exit 7", our_replica());
    let mut run = sandbox.spawn_run(&format!("-d 5m --rate 2000 -o out {}", beside_two_of_ours(&template)));
    sandbox.await_load("out");
    sandbox.write("crash", "");
    let is_r1 = |line: &String| line.starts_with("/bin/sh") && line.contains("-e crash");
    wait_until("the crash", || !sandbox.processes().iter().any(is_r1));
    run.signal(Signal::SIGINT);
    run.finish().exits(1).says("ended by itself");
    assert_r1_fails_liveness(&sandbox);
}

#[test]
fn a_replica_command_that_hangs_is_a_finding() {
    let sandbox = Sandbox::new();
    let flags = "-n 200 --replicas 1 --ready-timeout 500ms --replica-cmd 'sleep 300' -o out";
    sandbox.run(flags).exits(1).says("answered no get");
    assert_r1_fails_liveness(&sandbox);
}

#[test]
fn a_replica_command_that_does_not_exist_cannot_run() {
    let sandbox = Sandbox::new();
    sandbox.run("-n 200 --replica-cmd './no-such-replica {port}'").exits(2).says("no-such-replica");
    assert_nothing_is_left(&sandbox);
}
