//! Accepts connections on loopback.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
};

use tokio::net::TcpListener;

use crate::{Error, Node};

pub struct Broker {
    listener: TcpListener,
    node: Arc<Node>,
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
