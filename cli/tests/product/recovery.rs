//! Whatever happens to the log, a replica reaches the right state or says why it cannot.

use kafkatable::{Op, Xid, client::Code, snapshot::View};
use kafkatable_kafka::create_topics;
use kafkatable_log::{FolderLog, Log, Topic};

use crate::support::{KEY, Output, Port, Replica, Table, wait_until};

/// A table with snapshots, in which [`KEY`] is 2.
fn used_table() -> (Table, Replica) {
    let table = Table::new();
    let replica = table.replica("r1");
    table.count_with_snapshots(&replica, 2);
    (table, replica)
}

/// Makes the operations topic anew, and longer than it was.
fn replace_log(table: &Table) {
    let end = table.span(Topic::Operations).end;
    table.recreate_topic(Topic::Operations);
    table.append_incs(end as i32 + 50);
}

/// Which of the two a running replica notices depends on when it looks.
#[track_caller]
fn assert_log_is_lost(ended: Output) {
    assert!(ended.contains("made anew") || ended.contains("has been deleted"), "{ended}");
    ended.exits(2).says("topics restore");
}

#[test]
fn a_log_trimmed_past_the_snapshot_is_refused_with_the_missing_offsets() {
    let (table, replica) = used_table();
    drop(replica);
    let newest = table.snapshots(Topic::Snapshot).pop().unwrap().offset;
    table.append_incs(30);
    table.trim(Topic::Operations, newest + 21);
    let missing = format!("offsets {} to {} of {} are missing", newest + 1, newest + 20, table.name(Topic::Operations));
    table.launch("r1", "").finish().exits(2).says(&missing).says("topics restore");
}

#[test]
fn a_paused_replica_jumps_to_a_newer_snapshot_after_a_trim() {
    let (table, running) = used_table();
    let paused = table.replica("r2");
    paused.process.pause();
    table.count_with_snapshots(&running, 4);
    table.kafkatable("topics trim --yes").exits(0).says("trimmed");
    paused.process.resume();
    assert_eq!(paused.get(KEY), 6);
    paused.assert_logged("looking for a snapshot");
    table.await_snapshot(&paused);
    table.assert_audit_passes(&[&running, &paused]);
}

#[test]
fn a_paused_replica_stops_if_no_snapshot_covers_a_trim() {
    let (table, mut replica) = used_table();
    replica.process.pause();
    // More than the fetch that was under way can bring.
    table.append(Topic::Operations, (0..20).map(|_| vec![0; 500_000]));
    table.trim(Topic::Operations, table.span(Topic::Operations).end);
    replica.process.resume();
    replica.process.finish().exits(2).says("no usable snapshot covers them");
}

#[test]
fn a_running_replica_stops_when_its_log_is_deleted() {
    let (table, mut replica) = used_table();
    table.delete_topic(Topic::Operations);
    replica.process.finish().exits(2).says("has been deleted");
    assert!(!table.existing().contains(&"operations".to_owned()));
}

#[test]
fn a_running_replica_stops_when_its_log_is_recreated() {
    let (table, mut replica) = used_table();
    table.recreate_topic(Topic::Operations);
    assert_log_is_lost(replica.process.finish());
}

#[test]
fn a_running_replica_stops_when_its_log_is_recreated_and_refilled() {
    let (table, mut replica) = used_table();
    replace_log(&table);
    assert_log_is_lost(replica.process.finish());
}

#[test]
fn a_replica_stops_when_its_log_was_recreated_and_refilled_while_it_was_paused() {
    let (table, mut replica) = used_table();
    replica.process.pause();
    replace_log(&table);
    replica.process.resume();
    assert_log_is_lost(replica.process.finish());
}

#[test]
fn no_replica_starts_on_a_log_that_was_deleted_recreated_or_refilled() {
    let (table, replica) = used_table();
    drop(replica);
    let end = table.span(Topic::Operations).end;
    table.delete_topic(Topic::Operations);
    table.launch("r1", "").finish().exits(2).says("is gone, though the table has snapshots");
    assert_eq!(create_topics(&table.cluster, &table.topics, &[Topic::Operations]).unwrap(), [Topic::Operations]);
    table.launch("r1", "").finish().exits(2).says("truncated or made anew: offsets 0 to");
    table.append_incs(end as i32 + 50);
    table.launch("r1", "").finish().exits(2).says("is another log");
    assert_eq!(i64::from(table.replica_with("r1", "--from-snapshot none").get(KEY)), end + 50);
}

/// Calls fail while Kafka is away, and a retry runs once when it is back.
pub fn assert_outage_is_survived(table: &mut Table, stop: impl Fn(&mut Table), resume: impl Fn(&mut Table)) {
    let replica = table.replica("r1");
    table.count_with_snapshots(&replica, 1);
    stop(table);
    let xid = Xid::fresh();
    let request = xid.request(KEY, Op::Inc(1));
    assert_eq!(replica.attempt(request).unwrap_err().code, Code::Unavailable);
    wait_until("health to show the outage", || !replica.is_healthy());
    assert!(replica.attempt(request).unwrap_err().message.contains("cannot reach Kafka"));

    resume(table);
    wait_until("health to come back", || replica.is_healthy());
    assert_eq!(replica.call(request).count(), Some(2));
    table.await_snapshot(&replica);
    table.assert_audit_passes(&[&replica]);
}

#[test]
fn service_resumes_after_a_restart_of_the_embedded_broker() {
    assert_outage_is_survived(&mut Table::embedded(), |table| table.broker = None, Table::restart_broker);
}

#[test]
fn a_replica_finds_a_broker_that_comes_back_at_another_of_the_addresses_that_it_was_given() {
    let (mut table, spare) = (Table::embedded(), Port::reserve());
    table.kafka += &format!(",{}", spare.address);
    let replica = table.replica("r1");
    replica.inc(KEY, 1);
    table.broker = None;
    let _moved = table.sandbox.spawn(&format!("broker --port {} --data broker", spare.address.port()));
    assert_eq!(replica.inc(KEY, 1).count(), Some(2));
}

/// Writes a sample's records at their own offsets, with the snapshots up to the one labelled `last_snapshot`.
fn load_sample(name: &str, every: i64, last_snapshot: Option<i64>) -> Table {
    let table = Table::new().with_every(every);
    table.sandbox.copy_sample(name);
    create_topics(&table.cluster, &table.topics, &Topic::ALL).unwrap();
    let mut log = FolderLog::open(&table.sandbox.path(name).join("log"), None).unwrap().remove(0);
    for topic in Topic::ALL {
        let span = log.span(topic).unwrap();
        // An empty record stands in for an offset that Kafka never delivered: neither changes anything.
        let mut records = vec![Vec::new(); span.end as usize];
        log.read_records(topic, span, &mut |record| records[record.offset as usize] = record.bytes().to_vec()).unwrap();
        if let Some(last) = last_snapshot.filter(|_| topic == Topic::Snapshot) {
            let place = records.iter().position(|record| View::parse(record).unwrap().header.offset == last);
            records.truncate(place.unwrap() + 1);
        }
        table.append(topic, records);
    }
    table
}

/// The sample's own snapshots may be wrong, so the rules about them are waived.
#[track_caller]
fn assert_has_the_replays_state(table: &Table, replica: &Replica, log: &str) {
    replica.state_at(table.span(Topic::Operations).end);
    let waived = "--allow snapshot-state,negative-value";
    table.sandbox.kafkatable(&format!("checker {log} --replicas {} {waived} -o audit", replica.address)).exits(0);
    let rule = &table.sandbox.summary("audit")["rules"]["replica-state"];
    assert!(rule["compared"] == 1 && rule["violations"] == 0, "{rule}");
}

#[test]
fn a_replica_reaches_the_replays_state_from_each_sample() {
    for (name, every) in [
        ("java-clean", 27),
        ("java-crash", 20),
        ("no-floor", 10),
        ("mislabelled-snapshots", 10),
        ("applies-on-receipt", 10),
        ("kafka-formats", 25),
    ] {
        let table = load_sample(name, every, None);
        let log = format!("--kafka {} --prefix {}", table.kafka, table.prefix());
        assert_has_the_replays_state(&table, &table.replica("ours"), &log);
    }
}

#[test]
fn on_a_trimmed_log_a_mislabelled_foreign_snapshot_is_passed_over() {
    let table = load_sample("mislabelled-snapshots", 10, Some(203));
    table.trim(Topic::Operations, 150);
    let replica = table.replica("ours");
    replica.assert_logged("starting from the snapshot of offset 190 ");
    replica.assert_logged("trusted");
    assert_has_the_replays_state(&table, &replica, "--log mislabelled-snapshots");
}
