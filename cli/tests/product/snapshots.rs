use kafkatable::{
    Value,
    snapshot::{self, Header, View, Writer},
    wire::SnapshotOrdering,
};
use kafkatable_log::Topic;
use prost::Message;

use crate::support::{KEY, Replica, Table, wait_until};

fn three_replicas(table: &Table) -> [Replica; 3] {
    ["r1", "r2", "r3"].map(|name| table.replica(name))
}

#[track_caller]
fn assert_each_takes_a_snapshot(table: &Table, replicas: &[Replica; 3], value: i32) {
    for replica in replicas {
        table.await_snapshot(replica);
        assert_eq!(replica.get(KEY), value);
    }
    table.assert_audit_passes(&replicas.each_ref());
}

fn newest_offset(table: &Table, topic: Topic) -> i64 {
    table.snapshots(topic).iter().map(|header| header.offset).max().unwrap()
}

/// The newest snapshot's header, moved to the end of the log, so that it would be preferred to all others.
fn header_at_the_end(table: &Table, topic: Topic) -> Header {
    table.append_incs(1);
    Header { offset: table.span(Topic::Operations).end - 1, ..table.snapshots(topic).pop().unwrap() }
}

#[test]
fn snapshots_go_on_after_a_burst() {
    let table = Table::new().with_every(27);
    let replicas = three_replicas(&table);
    table.append_incs(5000);
    assert_each_takes_a_snapshot(&table, &replicas, 5000);
}

#[test]
fn snapshots_go_on_after_a_pause_of_every_replica() {
    let table = Table::new().with_every(27);
    let replicas = three_replicas(&table);
    replicas.iter().for_each(|replica| replica.process.pause());
    table.append_incs(1000);
    replicas.iter().for_each(|replica| replica.process.resume());
    assert_each_takes_a_snapshot(&table, &replicas, 1000);
}

#[test]
fn snapshots_go_on_after_all_replicas_were_killed() {
    let table = Table::new().with_every(27);
    let replicas = three_replicas(&table);
    table.count_with_snapshots(&replicas[0], 1);
    drop(replicas);
    table.append_incs(1000);
    assert_each_takes_a_snapshot(&table, &three_replicas(&table), 1001);
}

#[test]
fn under_light_load_turns_go_round_and_a_restart_adds_no_entry() {
    let table = Table::new().with_every(3);
    let await_entries = |count| wait_until("an entry", || table.span(Topic::Ordering).end >= count);
    let first = table.replica("r1");
    await_entries(1);
    let mut second = table.replica("r2");
    await_entries(2);
    for turn in 0..6 {
        if turn == 3 {
            drop(second);
            second = table.replica("r2");
        }
        (0..3).for_each(|_| _ = second.inc(KEY, 1));
        first.state_at(3 * turn + 3);
        wait_until("the turn's snapshot", || table.span(Topic::Snapshot).end >= turn + 2);
        await_entries(turn + 3);
    }
    let taken = table.snapshots(Topic::Snapshot).into_iter().map(|it| (it.offset, it.ordering_offset, it.replica));
    let turns = (0..6).map(|turn| (3 * turn, turn, format!("r{}", turn % 2 + 1)));
    assert_eq!(Vec::from_iter(taken), Vec::from_iter(turns));
    let entries = table.records(Topic::Ordering);
    let names: Vec<_> = entries.iter().map(|entry| SnapshotOrdering::decode(&**entry).unwrap().replica_id).collect();
    assert_eq!(names, ["r1", "r2"].repeat(4));
}

#[test]
fn a_large_table_goes_in_parts_and_restarts_from_them() {
    let table = Table::new();
    table.create();
    let keys = table.make_large();
    let replica = table.replica("r1");
    table.await_snapshot(&replica);
    let before = replica.state_at(table.span(Topic::Operations).end);
    drop(replica);
    assert!(table.span(Topic::Parts).end >= 3 && table.snapshots(Topic::Snapshot).is_empty());
    table.trim(Topic::Operations, keys as i64);

    let replica = table.replica("r1");
    let after = replica.state_at(table.span(Topic::Operations).end);
    assert!(after.table == before.table && after.client_counters == before.client_counters);
    let shown = table.sandbox.kafkatable(&format!("debug --format json --replicas {}", replica.address)).exits(0);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&shown.stdout).unwrap()["table"].as_object().unwrap().len(),
        keys
    );
}

#[test]
fn a_snapshot_that_lacks_its_last_part_is_passed_over() {
    let table = Table::new();
    table.create();
    let keys = table.make_large();
    table.await_snapshot(&table.replica("r1"));
    let header = header_at_the_end(&table, Topic::Parts);
    let mut writer = Writer::new(&header);
    (0..keys).for_each(|number| writer.key(&format!("{number:010000}"), Value::Count(99)));
    table.append(Topic::Parts, snapshot::split(writer.finish().into(), header.offset).take(2));

    let replica = table.replica("r1");
    replica.assert_logged("it is not whole");
    replica.assert_logged(&format!("starting from the snapshot of offset {} ", newest_offset(&table, Topic::Parts)));
    table.assert_audit_passes(&[&replica]);
}

#[test]
fn a_damaged_newest_snapshot_is_passed_over() {
    let table = Table::new();
    table.count_with_snapshots(&table.replica("r1"), 2);
    let mut writer = Writer::new(&header_at_the_end(&table, Topic::Snapshot));
    writer.key(KEY, Value::Count(3));
    let value_at = writer.bytes_written() - 1;
    let mut damaged = writer.finish();
    damaged[value_at] = 99;
    table.append(Topic::Snapshot, [damaged]);

    let replica = table.replica("r1");
    replica.assert_logged("passing over the damaged snapshot");
    replica.assert_logged(&format!("starting from the snapshot of offset {} ", newest_offset(&table, Topic::Snapshot)));
    assert_eq!(replica.get(KEY), 3);
}

#[test]
fn an_old_snapshot_that_arrives_late_is_not_taken_for_the_newest() {
    let table = Table::new();
    let offsets = table.count_with_snapshots(&table.replica("r1"), 3);
    let is_oldest = |record: &Vec<u8>| View::parse(record).unwrap().header.offset == offsets[0];
    table.append(Topic::Snapshot, table.records(Topic::Snapshot).into_iter().filter(is_oldest));

    let replica = table.replica("r1");
    replica.assert_logged(&format!("starting from the snapshot of offset {} ", newest_offset(&table, Topic::Snapshot)));
    assert_eq!(replica.get(KEY), 3);
}

#[test]
fn from_snapshot_gets_past_a_wrong_snapshot() {
    let table = Table::new();
    let offsets = table.count_with_snapshots(&table.replica("r1"), 2);
    let mut wrong = Writer::new(&header_at_the_end(&table, Topic::Snapshot));
    wrong.key(KEY, Value::Count(99));
    table.append(Topic::Snapshot, [wrong.finish()]);

    let older = offsets[0].to_string();
    for (from, logged) in [(&*older, format!("the snapshot of offset {older} ")), ("none", "offset 0".to_owned())] {
        let replica = table.replica_with("r1", &format!("--from-snapshot {from}"));
        replica.assert_logged(&format!("starting from {logged}"));
        assert_eq!(replica.get(KEY), 3);
    }
    table.launch("r1", "--from-snapshot 7").finish().exits(2).says("no intact snapshot of offset 7");
}
