use std::{collections::BTreeSet, iter, ops::Range, sync::Arc};

use kafkatable::{Kind, Op, Shard, Xid, snapshot::Header};
use kafkatable_kafka::{Accepted, Acks, Cluster, ClusterLog, Producer, Settings, create_topics, prepare_table};
use kafkatable_log::{Log, Topic, Topics, snapshots};

use super::{Output, Port, Process, Replica, Sandbox, eventually, shared_kafka, wait_until};

/// The key that most tests count in.
pub const KEY: &str = "apples";

/// An inc by a fresh client, as a record of the operations topic.
pub fn inc_record(key: &str, amount: i32) -> Vec<u8> {
    Xid::fresh().request(key, Op::Inc(amount)).to_record()
}

/// A fresh prefix on some Kafka. Its topics do not exist yet.
pub struct Table {
    pub kafka: String,
    pub topics: Topics,
    pub cluster: Arc<Cluster>,
    /// X, for the replicas that are started from now on.
    pub every: i64,
    pub broker: Option<Process>,
    port: Option<Port>,
    pub sandbox: Sandbox,
}

impl Table {
    /// On the Kafka under test.
    pub fn new() -> Self {
        shared_kafka().map_or_else(Self::embedded, |address| Self::on(&address))
    }

    /// On an embedded broker of its own, which the test may stop.
    pub fn embedded() -> Self {
        let (sandbox, port) = (Sandbox::new(), Port::reserve());
        let broker = Some(start_broker(&sandbox, &port));
        let elsewhere = Self::on(&port.address.to_string());
        Self { broker, port: Some(port), sandbox, ..elsewhere }
    }

    pub fn on(kafka: &str) -> Self {
        let prefix = format!("test-{:016x}.", rand::random::<u64>());
        let topics = Topics::new(&prefix, Kind::Counters, Shard::WHOLE, &BTreeSet::new()).unwrap();
        let cluster = Cluster::connect(&Settings::plain(kafka)).unwrap();
        Self { kafka: kafka.to_owned(), topics, cluster, every: 10, broker: None, port: None, sandbox: Sandbox::new() }
    }

    pub fn with_every(self, every: i64) -> Self {
        Self { every, ..self }
    }

    pub fn of_strings(self) -> Self {
        Self { topics: self.part(Kind::Strings, Shard::WHOLE).topics, ..self }
    }

    /// The same prefix, as a replica with this `--table` and `--shard` takes it. It has a sandbox of its own.
    pub fn part(&self, kind: Kind, shard: Shard) -> Self {
        Self {
            kafka: self.kafka.clone(),
            topics: Topics::new(self.prefix(), kind, shard, &BTreeSet::new()).unwrap(),
            cluster: Arc::clone(&self.cluster),
            every: self.every,
            broker: None,
            port: None,
            sandbox: Sandbox::new(),
        }
    }

    /// A key of its shard: [`KEY`], if that is one.
    pub fn key(&self) -> String {
        let mut keys = iter::once(KEY.to_owned()).chain((0..).map(|number| format!("{KEY}{number}")));
        keys.find(|key| self.topics.shard().holds(key)).unwrap()
    }

    pub fn restart_broker(&mut self) {
        self.broker = Some(start_broker(&self.sandbox, self.port.as_ref().unwrap()));
    }

    pub fn prefix(&self) -> &str {
        self.topics.prefix()
    }

    pub fn name(&self, topic: Topic) -> &str {
        self.topics.name(topic)
    }

    pub fn create(&self) {
        prepare_table(&self.cluster, self.prefix(), self.topics.kind(), self.topics.shard(), Accepted::default())
            .unwrap();
    }

    /// Creates one topic as an operator might have, and waits until it shows.
    pub fn create_topic(&self, name: &str, settings: &[(&str, &str)]) {
        assert!(self.cluster.create(name, 1, settings).unwrap());
        self.cluster.span(name).unwrap();
    }

    pub fn delete_topic(&self, topic: Topic) {
        self.cluster.delete(self.name(topic)).unwrap();
        wait_until("the topic to go", || !self.cluster.topic_names().unwrap().contains(self.name(topic)));
    }

    pub fn recreate_topic(&self, topic: Topic) {
        self.delete_topic(topic);
        assert_eq!(create_topics(&self.cluster, &self.topics, &[topic]).unwrap(), [topic]);
    }

    /// The names of its topics that exist, without the prefix.
    pub fn existing(&self) -> Vec<String> {
        let names = self.cluster.topic_names().unwrap();
        names.iter().filter_map(|name| Some(name.strip_prefix(self.prefix())?.to_owned())).collect()
    }

    /// Starts a command that takes `--kafka` and `--prefix`.
    pub fn spawn(&self, arguments: &str) -> Process {
        self.sandbox.spawn(&format!("{arguments} --kafka {} --prefix {}", self.kafka, self.prefix()))
    }

    #[track_caller]
    pub fn kafkatable(&self, arguments: &str) -> Output {
        self.spawn(arguments).finish()
    }

    /// Starts a replica without waiting for it.
    pub fn launch(&self, name: &str, flags: &str) -> Process {
        self.launch_at(name, 0, flags)
    }

    fn launch_at(&self, name: &str, port: u16, flags: &str) -> Process {
        let mut command = format!("replica {} {name} {port} {} {} {flags}", self.kafka, self.every, self.prefix());
        if self.topics.kind() != Kind::Counters {
            command += &format!(" --table {}", self.topics.kind());
        }
        if self.topics.shard() != Shard::WHOLE {
            command += &format!(" --shard {}", self.topics.shard());
        }
        self.sandbox.spawn(&command)
    }

    #[track_caller]
    pub fn replica_at(&self, name: &str, port: &Port) -> Replica {
        Replica::serving(name, self.launch_at(name, port.address.port(), ""))
    }

    #[track_caller]
    pub fn replica(&self, name: &str) -> Replica {
        self.replica_with(name, "")
    }

    #[track_caller]
    pub fn replica_with(&self, name: &str, flags: &str) -> Replica {
        Replica::serving(name, self.launch(name, flags))
    }

    pub fn span(&self, topic: Topic) -> Range<i64> {
        self.cluster.span(self.name(topic)).unwrap()
    }

    pub fn trim(&self, topic: Topic, offset: i64) {
        self.cluster.trim(self.name(topic), offset).unwrap();
    }

    pub fn append(&self, topic: Topic, records: impl IntoIterator<Item: AsRef<[u8]>>) {
        Producer::new(self.cluster.settings(), self.name(topic), Acks::ErrorsOnly).unwrap().append(records).unwrap();
    }

    /// Adds `count` to [`KEY`] in one burst of records, past all replicas.
    pub fn append_incs(&self, count: i32) {
        self.append(Topic::Operations, (0..count).map(|_| inc_record(KEY, 1)));
    }

    /// Adds keys until a snapshot takes several parts. Returns how many.
    pub fn make_large(&self) -> usize {
        const KEYS: usize = 200;
        self.append(Topic::Operations, (0..KEYS).map(|number| inc_record(&format!("{number:010000}"), 1)));
        KEYS
    }

    fn log(&self) -> ClusterLog {
        ClusterLog::new(&self.cluster, self.topics.clone())
    }

    pub fn records(&self, topic: Topic) -> Vec<Vec<u8>> {
        let mut records = Vec::new();
        self.log().read_records(topic, self.span(topic), &mut |record| records.push(record.bytes().to_vec())).unwrap();
        records
    }

    /// The intact snapshots of one topic, without the initial one, in the order of their records.
    pub fn snapshots(&self, topic: Topic) -> Vec<Header> {
        let mut headers = Vec::new();
        snapshots::scan(&mut self.log(), topic, self.span(topic), &mut |found| {
            headers.extend(found.view.ok().map(|view| view.header).filter(|header| header.offset >= 0));
        })
        .unwrap();
        headers
    }

    /// Sends reads until `replica` has published a snapshot of all that is in the log now. Returns its offset.
    #[track_caller]
    pub fn await_snapshot(&self, replica: &Replica) -> i64 {
        let (end, key, read) = (self.span(Topic::Operations).end, self.key(), Op::read(self.topics.kind()));
        eventually("a snapshot", || {
            (0..self.every).for_each(|_| _ = replica.call(Xid::fresh().request(&key, read)));
            let mut all = [Topic::Snapshot, Topic::Parts].into_iter().flat_map(|topic| self.snapshots(topic));
            all.find(|header| header.offset >= end && header.replica == replica.name).map(|header| header.offset)
        })
    }

    /// Adds 1 to [`KEY`] `count` times, each followed by a snapshot. Returns their offsets.
    #[track_caller]
    pub fn count_with_snapshots(&self, replica: &Replica, count: usize) -> Vec<i64> {
        (0..count)
            .map(|_| {
                replica.inc(KEY, 1);
                self.await_snapshot(replica)
            })
            .collect()
    }

    /// Restores the export in the folder `export` of its sandbox under the prefix of `new`.
    #[track_caller]
    pub fn restore_into(&self, new: &Self, export: &str, flags: &str) -> Output {
        self.sandbox.kafkatable(&format!(
            "topics restore {export} {flags} --kafka {} --prefix {}",
            new.kafka,
            new.prefix()
        ))
    }

    /// The checker finds the log's snapshots, and these replicas' states, equal to its replay.
    #[track_caller]
    pub fn assert_audit_passes(&self, replicas: &[&Replica]) {
        let addresses: Vec<_> = replicas.iter().map(|replica| &*replica.address).collect();
        self.kafkatable(&format!("checker --strict -o audit --replicas {}", addresses.join(","))).exits(0);
        assert_eq!(self.sandbox.summary("audit")["compared"]["states"], replicas.len());
    }
}

fn start_broker(sandbox: &Sandbox, port: &Port) -> Process {
    let mut broker = sandbox.spawn(&format!("broker --port {} --data broker", port.address.port()));
    broker.await_log("listening on");
    broker
}
