//! A gate reads the exit code and the first line, so neither may look better than the run was.

use kafkatable::{
    Op, Request, Value,
    snapshot::{Header, Writer},
};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    support::{KEY, Output, Port, Sandbox, Table, wait_until},
    trusted_snapshots::foreign_snapshot,
};

#[track_caller]
fn assert_first_line(output: Output, code: i32, reason: &str) {
    assert!(output.headline().contains(reason), "expected {reason:?} first: {output}");
    output.exits(code);
}

#[test]
fn a_series_that_is_ended_by_sigterm_does_not_pass_now_or_later() {
    let sandbox = Sandbox::new();
    let mut run = sandbox.spawn_run("-d 5m --rate 2000 --replicas 1 --repeat 2 -o out");
    sandbox.await_load("out/run-1");
    run.signal(Signal::SIGTERM);
    run.finish().was_only_interrupted();
    sandbox.kafkatable("checker out/run-1").was_only_interrupted();
}

#[test]
fn a_load_whose_only_replica_dies_does_not_pass() {
    let table = Table::new();
    let replica = table.replica("r1");
    let mut load =
        table.sandbox.spawn(&format!("loadgen {} -n 1000 --rate 500 --timeout 100ms -o out", replica.address));
    table.sandbox.await_load("out");
    let dead = format!("the replica at {} does not answer", replica.address);
    drop(replica);
    assert_first_line(load.finish(), 3, &dead);

    assert_first_line(table.kafkatable("checker out --allow liveness"), 4, "got no answer");
    table.kafkatable("checker out --allow liveness --threshold 'errors<=100%'").exits(0);
}

#[test]
fn a_load_whose_list_has_a_dead_replica_passes_only_if_that_is_allowed() {
    let (table, dead) = (Table::new(), Port::reserve());
    let replica = table.replica("r1");
    let load = format!("loadgen {} {} -n 100", replica.address, dead.address);
    let reason = format!("the replica at {} does not answer", dead.address);
    assert_first_line(table.sandbox.kafkatable(&load), 3, &reason);
    assert_first_line(table.kafkatable(&load), 3, &reason);
    assert_first_line(table.kafkatable(&format!("{load} --allow liveness")), 0, "waived: liveness");
}

#[test]
fn a_dead_replica_does_not_keep_the_checker_from_judging_the_others() {
    let (table, other, dead) = (Table::embedded(), Table::embedded(), Port::reserve());
    let right = table.replica("right");
    right.inc(KEY, 1);
    let audit = |replica: &str| table.kafkatable(&format!("checker --replicas {},{replica} -o out", dead.address));
    assert_first_line(audit(&right.address), 3, &format!("cannot get the state of {}", dead.address));
    assert_eq!(table.sandbox.summary("out")["compared"]["states"], 1);

    let mut elsewhere = other.part(table.topics.kind(), table.topics.shard());
    elsewhere.topics = table.topics.clone();
    let wrong = elsewhere.replica("wrong");
    wrong.inc(KEY, 2);
    audit(&wrong.address).exits(1);
    assert_eq!(table.sandbox.summary("out")["blamed"], json!(["wrong"]));
}

#[test]
fn a_replica_that_is_stuck_behind_the_log_does_not_pass() {
    let mut table = Table::embedded();
    let replica = table.replica("r1");
    replica.inc(KEY, 1);
    // The log goes on at a broker that the replica does not know.
    table.broker = None;
    let (port, prefix) = (Port::reserve(), table.prefix());
    let mut broker = table.sandbox.spawn(&format!("broker --port {} --data broker", port.address.port()));
    broker.await_log("listening on");
    let mut moved = Table::on(&port.address.to_string());
    moved.topics = table.topics.clone();
    moved.append_incs(100);
    wait_until("health to show the outage", || !replica.is_healthy());

    let audit = format!("checker --kafka {} --prefix {prefix} --replicas {}", port.address, replica.address);
    assert_first_line(table.sandbox.kafkatable(&audit), 3, "stands at offset 0, and did not reach 100");
}

#[test]
fn loadgen_blames_a_replica_by_its_name() {
    let table = Table::new();
    table.create();
    let mut wrong = Writer::new(&Header { replica: "r1".into(), offset: 0, ordering_offset: 0, seal: None });
    wrong.key("loadgen/0", Value::Count(999));
    table.append(Topic::Operations, [b""]);
    table.append(Topic::Snapshot, [wrong.finish()]);
    let replica = table.replica_with("r1", "--from-snapshot 0");
    table.kafkatable(&format!("loadgen {} -n 1 --keys 1 --reads 1 -o out", replica.address)).exits(1);
    assert_blames_r1_for_an_answer_and_a_snapshot(&table);
}

#[track_caller]
fn assert_blames_r1_for_an_answer_and_a_snapshot(table: &Table) {
    let summary = table.sandbox.summary("out");
    assert!(
        ["wrong-answer", "snapshot-state"].iter().all(|rule| summary["rules"][rule]["violations"] == 1),
        "{summary}"
    );
    assert_eq!(summary["blamed"], json!(["r1"]));
    assert!(!summary["notes"].to_string().contains("victim"), "it is taken for two replicas: {summary}");
}

#[test]
fn a_replica_that_is_known_by_its_address_and_by_its_name_is_blamed_once() {
    let table = Table::new();
    let replica = table.replica("r1");
    replica.call(Request { client: "till", counter: 1, key: KEY, op: Op::Inc(5) });
    table.append(Topic::Snapshot, [foreign_snapshot("r1", 0, 0, 9)]);
    let header = "client,counter,op,key,amount,replica,start_ns,end_ns,status,value";
    table.sandbox.write("mine.csv", &format!("{header}\ntill,1,inc,{KEY},5,{},1,2,ok,9\n", replica.address));
    table.kafkatable(&format!("checker --history mine.csv --replicas {} -o out", replica.address)).exits(1);
    assert_blames_r1_for_an_answer_and_a_snapshot(&table);
}
