use std::{collections::BTreeMap, thread};

use kafkatable::{Client, Kind, Shards, client::Options, live::Content, wire::ScanRequest};

use super::{Output, PATIENCE, Port, Replica, Table, block_on};

/// A table with one replica for each shard. All lists are in the shards' order.
pub struct Sharded {
    pub replicas: Vec<Replica>,
    pub shards: Vec<Table>,
    /// They stay reserved, so that a dead replica's address is nobody else's.
    ports: Vec<Port>,
    /// For the commands that take the whole table.
    pub table: Table,
}

impl Sharded {
    pub fn new(kind: Kind, count: usize) -> Self {
        Self::on(Table::new(), kind, count)
    }

    /// All replicas start at once.
    pub fn on(table: Table, kind: Kind, count: usize) -> Self {
        let shards: Vec<_> = Shards::new(count).unwrap().all().map(|shard| table.part(kind, shard)).collect();
        let ports: Vec<_> = shards.iter().map(|_| Port::reserve()).collect();
        let replicas = thread::scope(|scope| {
            let starts = shards.iter().zip(&ports).map(|(shard, port)| scope.spawn(|| start(shard, port)));
            starts.collect::<Vec<_>>().into_iter().map(|start| start.join().unwrap()).collect()
        });
        Self { replicas, shards, ports, table }
    }

    pub fn kill(&mut self, index: usize) {
        self.replicas[index].process.signal(nix::sys::signal::Signal::SIGKILL);
        self.replicas[index].process.finish();
    }

    /// Starts a killed replica again at its address.
    pub fn restart(&mut self, index: usize) {
        self.replicas[index] = start(&self.shards[index], &self.ports[index]);
    }

    pub fn addresses(&self) -> Vec<String> {
        self.replicas.iter().map(|replica| replica.address.clone()).collect()
    }

    /// One that does not give up on a busy machine.
    pub fn client(&self) -> Client {
        Client::with_options(self.addresses(), Options { deadline: PATIENCE, ..Options::default() }).unwrap()
    }

    /// Runs a command that takes `--replicas`.
    #[track_caller]
    pub fn ask(&self, arguments: &str) -> Output {
        self.table.sandbox.kafkatable(&format!("{arguments} --replicas {}", self.addresses().join(",")))
    }

    /// Each shard's keys.
    #[track_caller]
    pub fn scan<V: Content>(&self) -> Vec<BTreeMap<String, V>> {
        let scans = block_on(self.client().scan_shards(&ScanRequest::default())).unwrap();
        scans.into_iter().map(|scan| BTreeMap::from_iter(scan.unwrap().values)).collect()
    }

    #[track_caller]
    pub fn assert_audit_passes(&self) {
        self.table.assert_audit_passes(&Vec::from_iter(&self.replicas));
    }
}

fn start(shard: &Table, port: &Port) -> Replica {
    shard.replica_at(&format!("s{}", shard.topics.shard().number()), port)
}
