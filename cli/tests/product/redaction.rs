//! `loadgen --kafka` runs beside a table's users, and CI uploads its folder.

use std::fs;

use kafkatable::{Op, Request, snapshot::View};
use kafkatable_log::{FolderLog, Log, Topic, snapshots};
use serde_json::Value;

use crate::support::{KEY, Sandbox, Table, inc_record};

const SECRET: &str = "s3cret";

fn files_with_the_secret(sandbox: &Sandbox, folder: &str) -> usize {
    let has_it = |bytes: Vec<u8>| bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes());
    sandbox.files(folder).into_iter().filter(|file| has_it(fs::read(file).unwrap())).count()
}

/// A user's requests, of which one is for a key of the generator and one is a duplicate that must not run.
fn write_as_a_user(table: &Table, op: Op<&str>) {
    let request = |counter, key| Request { client: "s3cret-client", counter, key, op }.to_record();
    let junk = format!("\u{7f}{SECRET}").into_bytes();
    table.append(Topic::Operations, [request(1, "loadgen/0"), request(3, "s3cret-key"), request(2, "loadgen/1"), junk]);
}

#[test]
fn the_folder_holds_nothing_of_the_users_and_gets_the_same_verdict_again() {
    for (table, op) in [(Table::new(), Op::Inc(7)), (Table::new().of_strings(), Op::Set("harmless"))] {
        let table = table.with_every(100);
        let replica = table.replica("r1");
        if matches!(op, Op::Set(_)) {
            replica.set("password", SECRET);
        }
        write_as_a_user(&table, op);
        // Without a snapshot that has the user's requests the copy has their records, and with one it has their state.
        for folder in ["records", "state"] {
            let load = format!("loadgen {} -n 400 --keys 2 --watchers 2 -o {folder}", replica.address);
            table.kafkatable(&load).exits(0);
            assert_eq!(files_with_the_secret(&table.sandbox, folder), 0);
            table.sandbox.kafkatable(&format!("checker {folder}")).exits(0);
            let compared = &table.sandbox.summary(folder)["compared"];
            assert!(compared["answers"] == 400 && compared["snapshots"].as_u64() > Some(0), "{compared}");
        }
        table.sandbox.kafkatable("checker records state -o joined").exits(0);
        table.kafkatable(&format!("loadgen {} -n 10 --whole-log -o whole", replica.address)).exits(0);
        assert!(files_with_the_secret(&table.sandbox, "whole") > 0);
    }
}

#[test]
fn a_snapshot_in_parts_is_redacted_too() {
    let table = Table::new().with_every(100);
    table.create();
    let long = |start: &str, number| inc_record(&format!("{start}{number:020000}"), 1);
    table.append(Topic::Operations, (0..60).flat_map(|number| [long(SECRET, number), long("loadgen/", number)]));
    let replica = table.replica("r1");
    table.await_snapshot(&replica);
    table.kafkatable(&format!("loadgen {} -n 50 --strict -o out", replica.address)).exits(0);
    assert_eq!(files_with_the_secret(&table.sandbox, "out"), 0);

    let mut log = FolderLog::open(&table.sandbox.path("out/log"), None).unwrap().remove(0);
    let (span, mut keys) = (log.span(Topic::Parts).unwrap(), Vec::new());
    snapshots::scan(&mut log, Topic::Parts, span, &mut |found| keys.extend(found.view.map(|view: View<'_>| view.keys)))
        .unwrap();
    assert_eq!(keys.first(), Some(&60));
}

#[test]
fn a_redacted_log_still_shows_a_wrong_answer() {
    let table = Table::new();
    let replica = table.replica("r1");
    table.kafkatable(&format!("loadgen {} -n 1 --reads 1 -o out", replica.address)).exits(0);
    let history = table.sandbox.read("out/history.csv");
    table.sandbox.write("out/history.csv", &history.replace(",ok,0,", ",ok,1,"));
    let summary: Value =
        serde_json::from_str(&table.sandbox.kafkatable("checker out --format json").exits(1).stdout).unwrap();
    assert_eq!(summary["rules"]["wrong-answer"]["violations"], 1);
}

#[test]
fn a_redacted_log_is_never_taken_for_the_table() {
    let table = Table::new();
    let replica = table.replica("r1");
    replica.inc(KEY, 5);
    for (folder, flag) in [("out", ""), ("whole", "--whole-log")] {
        table.kafkatable(&format!("loadgen {} -n 10 {flag} -o {folder}", replica.address)).exits(0);
    }
    table.restore_into(&Table::on(&table.kafka), "out", "").exits(2).says("redacted");
    table.sandbox.kafkatable("checker out whole").refuses("redacted");
    table
        .sandbox
        .write("mine.csv", "client,counter,op,key,replica,start_ns,end_ns,status,value\nc,1,get,apples,r1,1,2,ok,5\n");
    for flags in [&format!("--replicas {}", replica.address), "--history mine.csv", "--explain-key apples"] {
        table.sandbox.kafkatable(&format!("checker out {flags}")).refuses("has only the keys and client ids under");
    }
}
