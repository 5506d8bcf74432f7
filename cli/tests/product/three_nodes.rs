//! What only a cluster of three Apache Kafka nodes can show: elections, and leaders that do not know of them.

use kafkatable::{Op, Xid, live::scan_once};
use kafkatable_kafka::{Cluster, Settings};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{KEY, Kafka, PATIENCE, Table, block_on, eventually, wait_until};

#[test]
#[ignore = "starts Apache Kafka"]
fn topics_have_three_copies_and_a_run_survives_its_leader() {
    let kafka = Kafka::plain(3);
    let table = kafka.table();
    table.kafkatable("topics create").exits(0);
    for name in Topic::ALL.map(|topic| table.name(topic)) {
        assert_eq!(table.cluster.info(name).unwrap().unwrap().copies.len(), 3);
        assert_eq!(table.cluster.topic_settings(name).unwrap()["min.insync.replicas"].value, "2");
    }
    let run = format!("run --kafka {} --strict --snapshot-every 100", kafka.address);
    table.sandbox.kafkatable(&format!("{run} -d 2s")).exits(0);

    let mut run = table.sandbox.spawn(&format!("{run} -d 5m --rate 1000 -o out"));
    table.sandbox.await_load("out");
    let operations = format!("{}operations", table.sandbox.json("out/run.json")["prefix"].as_str().unwrap());
    let leader = || table.cluster.info(&operations).ok().flatten().map(|info| info.leader).filter(|&node| node > 0);
    let killed = leader().unwrap();
    kafka.script(&format!("kill {killed}"));
    wait_until("a new leader", || leader().is_some_and(|node| node != killed));
    let end = table.cluster.span(&operations).unwrap().end;
    wait_until("the load to go on", || table.cluster.span(&operations).is_ok_and(|span| span.end > end + 1000));
    run.signal(Signal::SIGINT);
    run.finish().was_only_interrupted();
    assert_eq!(table.sandbox.summary("out")["missing"], json!(["the run was interrupted"]));
}

/// The same table for a client that is given the address of one node alone.
fn through(kafka: &Kafka, node: i32, table: &Table) -> Table {
    let mut seen = table.part(table.topics.kind(), table.topics.shard());
    seen.kafka = kafka.node(node).to_owned();
    seen.cluster = Cluster::connect(&Settings::plain(&seen.kafka)).unwrap();
    seen
}

fn await_copies(cluster: &Cluster, topic: &str, count: usize) -> i32 {
    let info = || cluster.info(topic).ok().flatten().filter(|info| info.leader > 0 && info.in_sync.len() == count);
    eventually("the copies to be in sync", info).leader
}

/// Cuts the leader of the operations topic from its peers. Returns it, and the table as the others have it.
fn depose_leader(kafka: &Kafka, table: &Table) -> (i32, Table) {
    let operations = table.name(Topic::Operations);
    let old = await_copies(&table.cluster, operations, 3);
    kafka.script(&format!("cut {old}"));
    let sound = eventually("an election", || {
        let sound = through(kafka, old % 3 + 1, table);
        let is_elected =
            || sound.cluster.info(operations).ok().flatten().is_some_and(|info| ![-1, old].contains(&info.leader));
        (sound.cluster.broker_hosts().len() == 2 && is_elected()).then_some(sound)
    });
    (old, sound)
}

#[test]
#[ignore = "starts Apache Kafka"]
fn replicas_leave_a_deposed_leader_and_no_scan_is_stale() {
    let kafka = Kafka::start(3, Some("KAFKA_CUTTABLE"));
    let table = kafka.table();
    let [idle, scanned, busy] = ["idle", "scanned", "busy"].map(|name| table.replica(name));
    busy.inc(KEY, 1);
    let watcher = table.sandbox.spawn(&format!("watch --format json --replicas {}", idle.address));
    wait_until("the first update", || watcher.output().contains(r#""apples":1"#));

    let (_, sound) = depose_leader(&kafka, &table);
    sound.append_incs(1);
    let first_scan = eventually("a scan", || block_on(scan_once::<i32>(&scanned.connection, KEY, PATIENCE)).ok());
    assert_eq!(first_scan.values, [(KEY.to_owned(), 2)]);
    wait_until("the idle replica to find the new leader", || watcher.output().contains(r#""apples":2"#));
    assert_eq!(busy.inc(KEY, 1).count(), Some(3));

    kafka.script("heal");
    await_copies(&sound.cluster, table.name(Topic::Operations), 3);
    table.assert_audit_passes(&[&idle, &scanned, &busy]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn no_tool_takes_a_deposed_leaders_word_for_the_end_of_the_log() {
    let kafka = Kafka::start(3, Some("KAFKA_CUTTABLE"));
    let table = kafka.table();
    table.count_with_snapshots(&table.replica("r1"), 2);
    let (old, sound) = depose_leader(&kafka, &table);
    let replica = sound.replica("r1");
    sound.kafkatable(&format!("loadgen {} -n 200 -o load", replica.address)).exits(0);
    replica.inc(KEY, 1);
    let (load, end) = (sound.sandbox.path("load"), sound.span(Topic::Operations).end);

    let deposed = through(&kafka, old, &table);
    deposed.kafkatable(&format!("checker {} --strict -o audit", load.display())).exits(0);
    assert_eq!(deposed.sandbox.summary("audit")["compared"]["records"], end);
    deposed.kafkatable("export -o backup").exits(0).says(&format!("operations: offsets 0 to {}\n", end - 1));
    assert_eq!(deposed.replica("late").state_at(0).table[KEY], 3);

    // Now nobody is left to contradict it.
    (1..=3).filter(|&node| node != old).for_each(|node| _ = kafka.script(&format!("kill {node}")));
    let commands = [&format!("checker {} -o alone", load.display()), "export -o short", "topics trim --yes"];
    let processes = commands.map(|command| deposed.spawn(command));
    for mut process in processes.into_iter().chain([deposed.launch("alone", "")]) {
        process.finish_within(2 * PATIENCE).exits(2).says("confirm the end of");
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_replica_serves_with_two_nodes_of_three_and_says_so_when_only_one_is_left() {
    let kafka = Kafka::plain(3);
    let table = kafka.table();
    let replica = table.replica("r1");
    replica.inc(KEY, 1);
    let operations = table.name(Topic::Operations);
    await_copies(&table.cluster, operations, 3);
    kafka.script("kill 1");
    await_copies(&table.cluster, operations, 2);
    replica.inc(KEY, 1);
    table.kafkatable(&format!("checker --replicas {}", replica.address)).exits(0);

    kafka.script("kill 2");
    assert!(replica.attempt(Xid::fresh().request(KEY, Op::Get)).is_err());
    wait_until("health to show the outage", || !replica.is_healthy());
    kafka.script("resume 2");
    wait_until("health to come back", || replica.is_healthy());
    assert_eq!(replica.inc(KEY, 1).count(), Some(3));
}

#[test]
#[ignore = "starts Apache Kafka"]
fn topics_that_can_lose_acknowledged_writes_are_put_right_or_refused() {
    let kafka = Kafka::plain(3);
    let with_settings = |settings: &[(&str, &str)]| {
        let table = kafka.table();
        assert!(table.cluster.create(table.name(Topic::Operations), 3, settings).unwrap());
        table.span(Topic::Operations);
        table
    };
    let inherited = with_settings(&[]);
    let in_sync_min = || {
        inherited.cluster.topic_settings(inherited.name(Topic::Operations)).unwrap()["min.insync.replicas"]
            .value
            .clone()
    };
    assert_eq!(in_sync_min(), "1");
    inherited.replica("r1").assert_logged("set min.insync.replicas=2 on");
    wait_until("the setting to show", || in_sync_min() == "2");

    for (name, value) in [("unclean.leader.election.enable", "true"), ("min.insync.replicas", "1")] {
        let chosen = with_settings(&[(name, value)]);
        chosen.launch("r1", "").finish().refuses(&format!("has {name}={value}"));
        let accepted = chosen.replica_with("r1", "--accept-lost-writes");
        assert_eq!(accepted.inc(KEY, 1).count(), Some(1));
    }
}
