//! Replicas, the checker, `restore` and `export` agree on which snapshots can be trusted.

use std::fs;

use kafkatable::{
    Op, Request, Value,
    snapshot::{Header, Seal, Writer},
};
use kafkatable_kafka::create_topics;
use kafkatable_log::Topic;
use serde_json::json;

use crate::support::{KEY, Table, wait_until};

/// The state in which the client `till` has sent counter `offset + 1`, and [`KEY`] is `value`.
fn snapshot(header: &Header, value: i32) -> Vec<u8> {
    let mut writer = Writer::new(header);
    writer.key(KEY, Value::Count(value));
    writer.client("till", header.offset as i32 + 1);
    writer.finish()
}

pub fn foreign_snapshot(author: &str, offset: i64, ordering_offset: i64, value: i32) -> Vec<u8> {
    snapshot(&Header { replica: author.to_owned(), offset, ordering_offset, seal: None }, value)
}

/// A table whose log is `count` incs of 1 by the client `till`.
fn counted_to(count: i32) -> Table {
    let table = Table::new();
    table.create();
    let inc = |counter| Request { client: "till", counter, key: KEY, op: Op::Inc(1) }.to_record();
    table.append(Topic::Operations, (1..=count).map(inc));
    table
}

#[test]
fn only_the_first_snapshot_can_be_the_initial_state() {
    let table = counted_to(5);
    // So many lie before it that a search from the end meets it long before the first.
    table.append(Topic::Snapshot, (0..20).map(|_| foreign_snapshot("java", 0, 0, 1)));
    table.append(Topic::Snapshot, [foreign_snapshot("java", -1, -1, 100)]);
    for flags in ["", "--from-snapshot none"] {
        assert_eq!(table.replica_with("r1", flags).get(KEY), 5);
    }
}

#[test]
fn restore_refuses_a_snapshot_that_differs_from_the_replay() {
    let old = counted_to(15);
    let seal = Some(Seal { every: 10, ..Seal::default() });
    old.append(
        Topic::Snapshot,
        [snapshot(&Header { replica: "r1".into(), offset: 10, ordering_offset: 1, seal }, 999)],
    );
    old.kafkatable("export -o backup").exits(0);

    let new = Table::on(&old.kafka);
    old.restore_into(&new, "backup", "").exits(2).says("the snapshot of offset 10 differs from a replay");
    assert_eq!(new.existing(), [""; 0]);
    old.restore_into(&new, "backup", "--from-snapshot none").exits(0);
    assert_eq!(new.replica("r1").get(KEY), 15);
}

#[test]
fn a_restore_that_broke_off_after_its_first_topic_leaves_no_table_that_serves_as_empty() {
    let table = Table::new();
    create_topics(&table.cluster, &table.topics, &[Topic::Parts]).unwrap();
    table.launch("r1", "").finish().refuses("has not finished");
    table.kafkatable("topics delete --yes").exits(0);
}

#[test]
fn our_replica_is_not_blamed_for_a_foreign_snapshot_that_the_checker_had_to_trust() {
    let table = counted_to(15);
    table.append(Topic::Snapshot, [foreign_snapshot("java", 10, 1, 999)]);
    let replica = table.replica("ours");
    table.trim(Topic::Operations, 11);
    for has_own_snapshot in [false, true] {
        if has_own_snapshot {
            table.await_snapshot(&replica);
        }
        let audit = table.kafkatable(&format!("checker --replicas {} -o out", replica.address));
        audit.exits(3).says("the snapshot of offset 10 by \"java\"");
        assert_eq!(table.sandbox.summary("out")["blamed"], json!([]));
    }
}

#[test]
fn an_export_with_a_snapshot_beyond_its_log_fails() {
    let table = counted_to(5);
    table.append(Topic::Snapshot, [foreign_snapshot("java", 10, 1, 11)]);
    table.kafkatable("export -o backup").exits(2).says("it has a snapshot of offset 10");
}

#[test]
fn a_log_that_was_changed_before_its_last_record_is_another_log() {
    let mut table = Table::embedded();
    let request = |client| Request { client, counter: 1, key: client, op: Op::Inc(1) };
    let mut replica = table.replica("r1");
    table.append_incs(9);
    wait_until("the replica to queue for the next turn", || table.span(Topic::Ordering).end > 1);
    let log = table.sandbox.path(&format!("broker/{}-0/{:020}.log", table.name(Topic::Operations), 0));
    let before = fs::read(&log).unwrap();
    ["lost", "retried"].into_iter().for_each(|client| _ = replica.call(request(client)));
    wait_until("a snapshot", || table.snapshots(Topic::Snapshot).iter().any(|header| header.offset == 10));

    replica.process.pause();
    table.broker = None;
    fs::write(&log, before).unwrap();
    table.restart_broker();
    table.append(Topic::Operations, ["other", "retried"].map(|client| request(client).to_record()));
    replica.process.resume();
    replica.process.finish().exits(2).says("is another log");
    table.launch("r2", "").finish().exits(2).says("is another log");
}
