//! Apache Kafka, started by `scripts/kafka` for one test.

use std::{
    net::TcpListener,
    process::Command,
    sync::atomic::{AtomicU16, Ordering},
    time::Duration,
};

use kafkatable_kafka::{Cluster, Settings};
use parking_lot::Mutex;
use rdkafka::ClientConfig;

use super::{Output, Process, Sandbox, Table, wait_until};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/kafka");
/// The first start downloads the jars.
const SCRIPT_LIMIT: Duration = Duration::from_secs(600);
const PORTS: u16 = 9;

pub struct Kafka {
    pub address: String,
    pub port: u16,
    /// The variable of `scripts/kafka` that is set to 1, if any.
    option: Option<&'static str>,
    pub sandbox: Sandbox,
}

impl Kafka {
    pub fn start(nodes: usize, option: Option<&'static str>) -> Self {
        // Two first starts would download into the same folder.
        static STARTING: Mutex<()> = Mutex::new(());
        let _alone = STARTING.lock();
        let mut kafka = Self { address: String::new(), port: free_ports(), option, sandbox: Sandbox::new() };
        kafka.address = kafka.script(&format!("start {nodes}")).stdout.trim().to_owned();
        let settings = Settings::plain(&kafka.address);
        wait_until("all nodes", || Cluster::connect(&settings).is_ok_and(|it| it.broker_hosts().len() == nodes));
        kafka
    }

    pub fn plain(nodes: usize) -> Self {
        Self::start(nodes, None)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command(SCRIPT);
        command.args(arguments.split(' ')).env("KAFKA_DIR", self.sandbox.path("kafka"));
        command.env("KAFKA_PORT", self.port.to_string()).envs(self.option.map(|name| (name, "1")));
        command
    }

    #[track_caller]
    pub fn script(&self, arguments: &str) -> Output {
        Process::spawn(&mut self.command(arguments)).finish_within(SCRIPT_LIMIT).exits(0)
    }

    /// The address of one node, from 1.
    pub fn node(&self, node: i32) -> &str {
        self.address.split(',').nth(node as usize - 1).unwrap()
    }

    pub fn table(&self) -> Table {
        Table::on(&self.address)
    }

    pub fn client(&self) -> ClientConfig {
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
