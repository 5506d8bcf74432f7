//! Histories that the Rust client records, as the checker judges them.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use kafkatable::{
    Client, Inc,
    client::{Options, Recorder},
};

use crate::support::{KEY, PATIENCE, Table, block_on};

fn recorded_client(table: &Table, replicas: [&str; 2]) -> (Client, Recorder) {
    let recorder = Recorder::create(table.sandbox.path("history.csv")).unwrap();
    let options = Options { attempt_timeout: Duration::from_secs(1), deadline: PATIENCE, tls: None };
    let mut client = Client::with_options(replicas, options).unwrap();
    block_on(client.describe_replicas(PATIENCE)).unwrap();
    client.record_to(&recorder);
    (client, recorder)
}

#[track_caller]
fn assert_checker_passes(table: &Table, answers: usize) {
    table.kafkatable("checker --history history.csv -o out").exits(0);
    let summary = table.sandbox.summary("out");
    assert!(summary["verdict"] == "pass" && summary["compared"]["answers"] == answers, "{summary}");
}

#[test]
fn a_history_recorded_across_a_failover_passes_the_checker() {
    let table = Table::new();
    let (first, second) = (table.replica("r1"), table.replica("r2"));
    let (mut client, recorder) = recorded_client(&table, [&first.address, &second.address]);
    assert_eq!(block_on(client.inc(KEY, 5)).unwrap(), Inc::Applied { value: 5 });
    let mut fork = client.fork();
    first.process.pause();
    assert_eq!(block_on(client.get(KEY)).unwrap(), 5);
    assert_eq!(block_on(fork.inc(KEY, 2)).unwrap(), Inc::Applied { value: 7 });
    first.process.resume();
    assert_eq!(block_on(client.get(KEY)).unwrap(), 7);
    drop((client, fork));
    recorder.finish().unwrap();

    let rows = table.sandbox.rows("history.csv");
    let first_get: Vec<_> = rows.iter().filter(|row| row["op"] == "get" && row["counter"] == "2").collect();
    let has = |replica: &str, status| first_get.iter().any(|row| row["replica"] == replica && row["status"] == status);
    assert!(first_get.len() >= 2 && has(&second.address, "ok"), "{rows:?}");
    assert!(has(&first.address, "deadline_exceeded"), "{rows:?}");
    assert_checker_passes(&table, 4);
}

#[test]
fn a_history_of_strings_is_private_and_passes_after_a_replica_has_died() {
    let table = Table::new().of_strings();
    let (first, second) = (table.replica("r1"), table.replica("r2"));
    let (mut client, recorder) = recorded_client(&table, [&first.address, &second.address]);
    block_on(client.set("password", "a,\"b\"\n")).unwrap();
    drop(first);
    assert_eq!(block_on(client.lookup("password")).unwrap().as_deref(), Some("a,\"b\"\n"));
    assert!(block_on(client.remove("password")).unwrap());
    assert_eq!(block_on(client.lookup("password")).unwrap(), None);
    recorder.flush().unwrap();

    let path = table.sandbox.path("history.csv");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(Recorder::create(path).is_err(), "a history is never overwritten");
    assert_checker_passes(&table, 4);
}
