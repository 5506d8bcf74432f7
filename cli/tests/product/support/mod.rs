//! Folders, processes, tables and replicas that clean up after themselves.

mod kafka;
mod process;
mod replica;
mod sandbox;
mod sharded;
mod table;

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

pub use kafka::Kafka;
pub use process::{Output, Process};
pub use replica::Replica;
pub use sandbox::{Row, Sandbox};
pub use sharded::Sharded;
pub use table::{KEY, Table, inc_record};
use tokio::{net::TcpSocket, runtime::Runtime};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kafkatable");
/// Only a hang reaches this.
pub const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(10);

/// Waits until `look` finds something.
#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    let Some(found) = within(PATIENCE, look) else { panic!("gave up waiting for {what}") };
    found
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

fn within<T>(limit: Duration, mut look: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match look() {
            None if started.elapsed() < limit => thread::sleep(POLL),
            found => return found,
        }
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    RUNTIME.block_on(future)
}

pub fn shared_kafka() -> Option<String> {
    env::var("KAFKATABLE_TEST_KAFKA").ok().filter(|address| !address.is_empty())
}

/// A loopback port that refuses connections, and that the system gives to nobody else. A server may listen on it.
pub struct Port {
    pub address: SocketAddr,
    _socket: TcpSocket,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self { address: socket.local_addr().unwrap(), _socket: socket }
    }
}
