//! A Kafka broker for first runs, tests and CI gates: one node on loopback, one partition per topic, stored in
//! Kafka's own segment format.
//!
//! It is a fixture. It has no replication, consumer groups or transactions, it does not sync its files, and it stores
//! a batch that a producer sends again a second time, which the protocol allows.

mod admin;
mod connection;
pub mod frame;
mod metered;
mod records;
mod store;
#[cfg(test)]
mod tests;
mod topic;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use store::Store;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Notify,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on port {port}: {cause}")]
    Listen { port: u16, cause: io::Error },
    #[error(transparent)]
    Storage(#[from] kafkatable_log::Error),
}

pub struct Broker {
    listener: TcpListener,
    node: Arc<Node>,
}

/// A broker without its listener.
pub struct Node {
    address: SocketAddr,
    store: Mutex<Store>,
    /// Wakes the fetches that wait for records.
    changed: Notify,
}

impl Node {
    /// Opens the topics in `data`. Clients are told that the node is at `address`.
    pub fn open(address: SocketAddr, data: &Path) -> Result<Self, Error> {
        Ok(Self { address, store: Mutex::new(Store::open(data)?), changed: Notify::new() })
    }

    /// Answers one client until it leaves. An error is the reason to hang up on it.
    pub async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> anyhow::Result<()> {
        connection::serve(self, stream).await
    }
}

impl Broker {
    /// Opens the topics in `data`, and listens on loopback. Port 0 takes a free one.
    pub async fn bind(port: u16, data: &Path) -> Result<Self, Error> {
        let failed = |cause| Error::Listen { port, cause };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        let address = listener.local_addr().map_err(failed)?;
        Ok(Self { listener, node: Arc::new(Node::open(address, data)?) })
    }

    pub fn address(&self) -> SocketAddr {
        self.node.address
    }

    /// Serves until the future is dropped.
    pub async fn serve(self) {
        let mut connections = tokio::task::JoinSet::new();
        loop {
            match self.listener.accept().await {
                Ok((stream, _)) => {
                    _ = stream.set_nodelay(true);
                    let node = Arc::clone(&self.node);
                    connections.spawn(async move {
                        if let Err(error) = node.serve(stream).await {
                            tracing::warn!("closed a connection: {error:#}");
                        }
                    });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
                }
            }
            while connections.try_join_next().is_some() {}
        }
    }
}
