//! What only Apache Kafka can show. Each test starts a cluster of its own.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use kafkatable_kafka::{Cluster, Settings};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    producer::{BaseProducer, BaseRecord, Producer},
};

use crate::{
    recovery::assert_outage_is_survived,
    support::{KEY, Output, PATIENCE, Process, Row, Sandbox, Table, block_on, inc_record, wait_until},
};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka");
/// The first start downloads the jars.
const SCRIPT_LIMIT: Duration = Duration::from_secs(600);
const PORTS: u16 = 9;
const SECURE_PORT: u16 = 6;

struct Kafka {
    address: String,
    port: u16,
    is_secure: bool,
    sandbox: Sandbox,
}

impl Kafka {
    fn start(nodes: usize, is_secure: bool) -> Self {
        // Two first starts would download into the same folder.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        let mut kafka = Self { address: String::new(), port: free_ports(), is_secure, sandbox: Sandbox::new() };
        kafka.address = kafka.script(&format!("start {nodes}")).stdout.trim().to_owned();
        let settings = Settings::plain(&kafka.address);
        wait_until("all nodes", || Cluster::connect(&settings).is_ok_and(|it| it.broker_hosts().len() == nodes));
        kafka
    }

    fn plain(nodes: usize) -> Self {
        Self::start(nodes, false)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command(SCRIPT);
        command.args(arguments.split(' ')).env("KAFKA_DIR", self.sandbox.path("kafka"));
        command.env("KAFKA_PORT", self.port.to_string()).env("KAFKA_SECURE", u8::from(self.is_secure).to_string());
        command
    }

    #[track_caller]
    fn script(&self, arguments: &str) -> Output {
        Process::spawn(&mut self.command(arguments)).finish_within(SCRIPT_LIMIT).exits(0)
    }

    fn table(&self) -> Table {
        Table::on(&self.address)
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::from_iter([("bootstrap.servers".to_owned(), self.address.clone())])
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        _ = self.command("stop").output();
    }
}

/// The first of a row of free ports, below those that the system hands out.
fn free_ports() -> u16 {
    static TRIES: AtomicU16 = AtomicU16::new(0);
    let next = || 10_000 + ((std::process::id() % 800) as u16 + TRIES.fetch_add(1, Ordering::Relaxed)) % 800 * PORTS;
    let is_free = |first: &u16| (*first..first + PORTS).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    std::iter::repeat_with(next).take(800).find(is_free).unwrap()
}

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
    let kafka = Kafka::start(1, true);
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
        assert!(!run.finish().exits(0).contains(password));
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
fn on_three_nodes_topics_have_three_copies_and_a_run_survives_its_leader() {
    let kafka = Kafka::plain(3);
    let table = kafka.table();
    table.kafkatable("topics create").exits(0);
    for name in Topic::ALL.map(|topic| table.name(topic)) {
        assert_eq!(table.cluster.info(name).unwrap().unwrap().copies, 3);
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
    run.finish().exits(0);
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
