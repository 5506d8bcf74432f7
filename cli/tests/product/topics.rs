use std::thread;

use kafkatable::{Op, Xid, wire::SnapshotOrdering};
use kafkatable_log::Topic;
use prost::Message;

use crate::support::{KEY, Table, wait_until};

/// A table in which [`KEY`] is 4, with as many snapshots or more, and no replica running.
fn idle_table() -> Table {
    let table = Table::new();
    table.count_with_snapshots(&table.replica("r1"), 4);
    table
}

fn snapshot_offsets(table: &Table) -> Vec<i64> {
    table.snapshots(Topic::Snapshot).iter().map(|header| header.offset).collect()
}

#[test]
fn create_makes_topics_that_keep_everything_and_describe_shows_them() {
    let table = Table::new();
    table.kafkatable("topics describe").refuses("there is no table");
    table.kafkatable("topics create").exits(0).says("retention.ms=-1 retention.bytes=-1 cleanup.policy=delete");
    assert_eq!(table.existing(), ["operations", "snapshot", "snapshotOrdering", "snapshotParts"]);
    let offset = table.count_with_snapshots(&table.replica("r1"), 1)[0];
    let described = table.kafkatable("topics describe").exits(0).says(&format!("offset {offset} by \"r1\": 1 key"));
    described.says(&format!("operations: offsets 0 to {};", table.span(Topic::Operations).end - 1));
}

#[test]
fn trim_keeps_the_two_newest_snapshots_and_the_log_from_the_older() {
    let table = idle_table();
    let before = snapshot_offsets(&table);
    let kept = before.last_chunk::<2>().unwrap();
    table.kafkatable("topics trim --yes").exits(0);
    assert_eq!(snapshot_offsets(&table), kept);
    assert_eq!(table.span(Topic::Operations).start, kept[0]);
    assert_eq!(table.span(Topic::Ordering).start, kept[0] / table.every);
    table.kafkatable("topics trim --yes").exits(0).says("nothing to drop");
    assert_eq!(table.replica_with("r1", &format!("--from-snapshot {}", kept[0])).get(KEY), 4);
    assert_eq!(table.replica("r1").get(KEY), 4);
}

#[test]
fn trim_needs_two_snapshots() {
    let table = Table::new();
    table.create();
    table.append_incs(50);
    table.kafkatable("topics trim --yes").exits(2).says("nothing was trimmed");
    assert_eq!(table.span(Topic::Operations), 0..50);
}

#[test]
fn trim_keeps_the_log_for_java_replicas_which_cannot_read_parts() {
    let table = Table::new();
    table.create();
    table.append(Topic::Ordering, [SnapshotOrdering { replica_id: "java".into(), reads_parts: false }.encode_to_vec()]);
    let keys = table.make_large();
    table.count_with_snapshots(&table.replica("r1"), 2);
    table.kafkatable("topics trim --yes").exits(2).says("the table has had Java replicas");
    table.kafkatable("topics trim --yes --for-java").exits(0).says("keeping what Java replicas need");
    assert_eq!([Topic::Operations, Topic::Snapshot, Topic::Ordering].map(|topic| table.span(topic).start), [0; 3]);
    table.kafkatable("topics trim --yes --no-java").exits(0);
    assert!(table.span(Topic::Operations).start >= keys as i64);
    assert_eq!(table.replica("r1").get(KEY), 2);
}

#[test]
fn trim_and_delete_show_what_will_go_and_ask_first() {
    let table = idle_table();
    let spans = || Topic::ALL.map(|topic| table.span(topic));
    let answer = |command, text| {
        let mut process = table.spawn(command);
        process.type_in(text);
        process.finish()
    };
    for (command, plan) in [("topics trim", "will drop from"), ("topics delete", "will delete")] {
        let before = spans();
        for text in ["", "n\n"] {
            answer(command, text).exits(2).says(plan).says("nothing was changed");
        }
        assert_eq!(spans(), before);
    }
    answer("topics trim", "y\n").exits(0);
    assert!(table.span(Topic::Operations).start > 0);
    answer("topics delete", "yes\n").exits(0);
    wait_until("the topics to go", || table.existing().is_empty());
    assert_eq!(table.replica("r1").get(KEY), 0, "a deleted table's prefix is free for a new one");
}

#[test]
fn a_replica_that_starts_during_trims_reaches_the_right_state() {
    let table = Table::new();
    let running = table.replica("r1");
    table.count_with_snapshots(&running, 2);
    thread::scope(|scope| {
        let trimmer = scope.spawn(|| {
            for _ in 0..4 {
                (0..2).for_each(|_| _ = table.await_snapshot(&running));
                table.kafkatable("topics trim --yes").exits(0).says("trimmed");
            }
        });
        wait_until("the trims to end", || {
            assert_eq!(table.replica("r2").get(KEY), 2);
            trimmer.is_finished()
        });
    });
}

#[test]
fn restore_makes_a_table_with_the_state_of_a_trimmed_export() {
    let old = idle_table();
    old.kafkatable("topics trim --yes").exits(0);
    let xid = Xid::fresh();
    let request = xid.request(KEY, Op::Inc(10));
    old.append(Topic::Operations, [request.to_record()]);
    old.kafkatable("export -o backup").exits(0);
    old.kafkatable("topics restore backup").refuses("exists");

    let new = Table::on(&old.kafka);
    old.restore_into(&new, "backup", "").exits(0).says("restored 1 key");
    let replica = new.replica("r1");
    assert_eq!(replica.call(request).count(), Some(14), "a retry from before the export runs nothing");
    new.count_with_snapshots(&replica, 1);
    assert_eq!(replica.get(KEY), 15);
    new.assert_audit_passes(&[&replica]);
}

#[test]
fn a_compacted_topic_is_refused_whatever_the_flags() {
    let table = Table::new();
    table.create_topic(table.name(Topic::Operations), &[("cleanup.policy", "compact")]);
    table.launch("r1", "--accept-retention").finish().refuses("cleanup.policy=compact");
    table.kafkatable("topics create").refuses("cleanup.policy=compact");
    assert_eq!(table.existing(), ["operations"]);
}

#[test]
fn a_retention_limit_is_refused_unless_it_is_accepted() {
    for limit in ["retention.ms", "retention.bytes"] {
        let table = Table::new();
        table.create_topic(table.name(Topic::Operations), &[(limit, "86400000")]);
        table.launch("r1", "").finish().refuses(&format!("{limit}=86400000"));
        assert_eq!(table.replica_with("r1", "--accept-retention").inc(KEY, 1).count(), Some(1));
        assert_eq!(table.cluster.topic_settings(table.name(Topic::Operations)).unwrap()[limit].value, "86400000");
    }
}
