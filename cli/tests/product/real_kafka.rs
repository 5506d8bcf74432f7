//! What only Apache Kafka can show. Each test starts a cluster of its own.

use std::{collections::BTreeMap, fs, thread};

use kafkatable::{Op, Xid, client::Code};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use rdkafka::{
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::{
    recovery::assert_outage_is_survived,
    support::{KEY, Kafka, PATIENCE, Row, Sandbox, block_on, inc_record, wait_until},
};

const SECURE_PORT: u16 = 6;

#[test]
#[ignore = "starts Apache Kafka"]
fn a_topic_with_two_partitions_is_refused() {
    let kafka = Kafka::plain(1);
    let table = kafka.table();
    let admin: AdminClient<_> = kafka.client().create().unwrap();
    let topic = NewTopic::new(table.name(Topic::Operations), 2, TopicReplication::Fixed(1));
    block_on(admin.create_topics([&topic], &AdminOptions::new())).unwrap().remove(0).unwrap();
    table.span(Topic::Operations);
    table.launch("r1", "").finish().refuses("has 2 partitions");
    table.kafkatable("checker").refuses("has 2 partitions");
}

#[test]
#[ignore = "starts Apache Kafka"]
fn inherited_retention_is_lifted_and_no_other_setting_is_lost() {
    let kafka = Kafka::plain(1);
    let table = kafka.table();
    let name = table.name(Topic::Operations);
    table.create_topic(name, &[("segment.ms", "3600000"), ("max.message.bytes", "2000000")]);
    assert_ne!(table.cluster.topic_settings(name).unwrap()["retention.ms"].value, "-1");
    table.replica("r1").assert_logged(&format!("set the retention of {name} to unlimited"));
    let settings = table.cluster.topic_settings(name).unwrap();
    let values = ["retention.ms", "segment.ms", "max.message.bytes"].map(|setting| &*settings[setting].value);
    assert_eq!(values, ["-1", "3600000", "2000000"]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn topics_that_the_broker_compresses_with_zstd_are_served_and_audited() {
    let kafka = Kafka::plain(1);
    let table = kafka.table();
    Topic::ALL.into_iter().for_each(|topic| table.create_topic(table.name(topic), &[("compression.type", "zstd")]));
    table.append_incs(100);
    table.count_with_snapshots(&table.replica("r1"), 2);
    let replica = table.replica("r1");
    assert_eq!(replica.get(KEY), 102);
    table.assert_audit_passes(&[&replica]);
    kafka.sandbox.kafkatable("checker --log kafka/data1 --strict").exits(0);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn transactions_get_one_verdict_from_kafka_from_its_folder_and_from_an_export() {
    let kafka = Kafka::plain(1);
    let table = kafka.table().with_every(4);
    let replica = table.replica("r1");
    let producer: BaseProducer = kafka.client().set("transactional.id", "till").create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (amount, commits) in [(1, true), (100, false), (2, true), (100, false)] {
        producer.begin_transaction().unwrap();
        for record in (0..5).map(|_| inc_record(KEY, amount)) {
            producer.send(BaseRecord::<(), _>::to(table.name(Topic::Operations)).payload(&record)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
        if commits { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }.unwrap();
    }
    // Each transaction's marker takes an offset, and the log ends in one.
    assert_eq!(replica.state_at(24).table[KEY], 15);
    wait_until("a snapshot", || !table.snapshots(Topic::Snapshot).is_empty());
    drop(replica);
    let replica = table.replica("r2");
    assert_eq!(replica.state_at(24).table[KEY], 15);

    table.kafkatable(&format!("export -o {}", kafka.sandbox.path("export").display())).exits(0);
    let sources = [&format!("--kafka {}", kafka.address), "--log kafka/data1", "--log export"];
    let [live, folder, exported] = sources.map(|source| {
        kafka.sandbox.kafkatable(&format!("checker {source} --replicas {} --strict -o out", replica.address)).exits(0);
        kafka.sandbox.summary("out")["compared"].clone()
    });
    assert!(live["records"] == 10 && live == folder && live == exported, "{live} {folder} {exported}");
}

#[test]
#[ignore = "starts Apache Kafka"]
fn sasl_over_tls_works_and_no_secret_shows() {
    let kafka = Kafka::start(1, Some("KAFKA_SECURE"));
    let (sandbox, address) = (Sandbox::new(), format!("127.0.0.1:{}", kafka.port + SECURE_PORT));
    let scram = kafka.sandbox.read("kafka/client.properties");
    let password = scram.lines().find_map(|line| line.strip_prefix("sasl.password=")).unwrap();
    for mechanism in ["PLAIN", "SCRAM-SHA-256"] {
        let settings = scram.replace("SCRAM-SHA-256", mechanism);
        sandbox.write("right", &settings);
        let flags = format!("--kafka {address} --kafka-config right -X sasl.password={password} --rate 2000 -d 5m");
        let mut run = sandbox.spawn(&format!("run {flags} -o {mechanism}"));
        sandbox.await_load(mechanism);
        let children: Vec<_> = sandbox.processes().into_iter().filter(|line| !line.contains(" run ")).collect();
        assert!(children.len() >= 3 && children.iter().all(|line| !line.contains(password)), "{children:?}");
        run.signal(Signal::SIGINT);
        assert!(!run.finish().was_only_interrupted().contains(password));
        for file in sandbox.files(mechanism) {
            assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(password), "{}", file.display());
        }

        sandbox.write("wrong", &settings.replace(password, "not-the-password"));
        for command in [format!("replica {address} r1 0 10 p."), format!("run --kafka {address}")] {
            let output = sandbox.kafkatable(&format!("{command} --kafka-config wrong"));
            assert!(!output.contains("not-the-password"));
            output.refuses("Authentication failed");
        }
    }
}

#[test]
#[ignore = "starts Apache Kafka"]
fn batches_and_snapshots_fit_topics_with_a_small_size_limit() {
    let kafka = Kafka::plain(1);
    let table = kafka.table();
    Topic::ALL.into_iter().for_each(|topic| table.create_topic(table.name(topic), &[("max.message.bytes", "10000")]));
    let replica = table.replica("r1");
    let inc = |key: &str| replica.attempt(Xid::fresh().request(key, Op::Inc(1)));
    thread::scope(|scope| {
        for number in 0..32 {
            scope.spawn(move || inc(&format!("{number:04000}")).unwrap());
        }
    });
    let refusal = inc(&"k".repeat(10_000)).unwrap_err();
    assert!(refusal.code == Code::InvalidArgument && refusal.message.contains("max.message.bytes"), "{refusal}");

    let offset = table.await_snapshot(&replica);
    assert!(table.snapshots(Topic::Parts).iter().any(|header| header.offset == offset));
    let restarted = table.replica("r2");
    restarted.assert_logged("starting from the snapshot of offset");
    table.assert_audit_passes(&[&replica, &restarted]);
}

#[test]
#[ignore = "starts Apache Kafka"]
fn service_resumes_after_a_restart_of_the_only_node() {
    let kafka = Kafka::plain(1);
    assert_outage_is_survived(&mut kafka.table(), |_| _ = kafka.script("kill 1"), |_| _ = kafka.script("resume 1"));
}

#[test]
#[ignore = "starts Apache Kafka"]
fn a_partition_really_cuts_a_replica_from_kafka() {
    /// A fault's times are taken just outside the cut itself.
    const MARGIN_NS: i64 = 20_000_000;
    let (kafka, sandbox) = (Kafka::plain(1), Sandbox::new());
    let load = "-d 10s --rate 200 -c 1000 --edge-cases 0 --seed 1";
    sandbox
        .kafkatable(&format!("run --kafka {} --replicas 1 --faults partition {load} -o out", kafka.address))
        .exits(0);
    let times = |row: &Row| ["start_ns", "end_ns"].map(|column| row[column].parse::<i64>().unwrap());
    let (history, faults) = (sandbox.rows("out/history.csv"), sandbox.rows("out/faults.csv"));
    let mut began = BTreeMap::new();
    for row in &history {
        let first = began.entry((&row["client"], &row["counter"])).or_insert(i64::MAX);
        *first = times(row)[0].min(*first);
    }
    let mut tried = 0;
    for cut in faults.iter().filter(|fault| fault["detail"].contains("Kafka")) {
        let inside = times(cut)[0] + MARGIN_NS..times(cut)[1] - MARGIN_NS;
        for row in history.iter().filter(|row| inside.contains(&began[&(&row["client"], &row["counter"])])) {
            tried += 1;
            assert!(row["offset"].is_empty() || !inside.contains(&times(row)[1]), "{row:?} ran during {cut:?}");
        }
    }
    assert!(tried > 0, "no operation began during a cut: {faults:?}");
}
