//! Links that can be cut or slowed without root: proxies on loopback.

mod kafka;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

pub use kafka::KafkaProxy;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    sync::watch,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Open,
    /// Everything is late by this much, in each direction.
    Delay(Duration),
    /// Nothing passes, and all arrives when the link heals.
    Hold,
    /// Connections break, and new ones are closed at once.
    Reset,
    /// Requests pass, and their answers break the connection.
    LoseAnswers,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Request,
    Answer,
}

/// All connections between two parties. Clones are the same link.
#[derive(Clone, Default)]
pub struct Link {
    mode: watch::Sender<Mode>,
    /// How often traffic met a fault.
    hits: Arc<AtomicU64>,
}

type Halves = (OwnedReadHalf, OwnedWriteHalf);

impl Link {
    pub fn set(&self, mode: Mode) {
        self.mode.send_replace(mode);
    }

    pub fn hits(&self) -> u64 {
        self.hits.load(Ordering::Relaxed)
    }

    /// An address whose connections go to `upstream` through this link. Needs a tokio runtime.
    pub fn forward(&self, upstream: SocketAddr) -> io::Result<SocketAddr> {
        self.listen(upstream.to_string(), |link, near, far| async move {
            tokio::select! {
                ended = link.copy(Direction::Request, near.0, far.1) => ended,
                ended = link.copy(Direction::Answer, far.0, near.1) => ended,
            }
        })
    }

    /// Connects each client to `upstream`, and lets `relay` carry the two until it ends or the link is reset.
    fn listen<F>(
        &self,
        upstream: String,
        relay: impl Fn(Self, Halves, Halves) -> F + Clone + Send + 'static,
    ) -> io::Result<SocketAddr>
    where
        F: Future<Output = io::Result<()>> + Send,
    {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let (address, listener, link) = (listener.local_addr()?, TcpListener::from_std(listener)?, self.clone());
        tokio::spawn(async move {
            loop {
                // A link that stayed shut after a passing failure would have its replica blamed.
                let Ok((near, _)) = listener.accept().await else {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                    continue;
                };
                let (link, upstream, relay) = (link.clone(), upstream.clone(), relay.clone());
                tokio::spawn(async move {
                    let relayed = link.clone();
                    let carried = async move {
                        let far = TcpStream::connect(upstream).await?;
                        near.set_nodelay(true).and(far.set_nodelay(true))?;
                        relay(relayed, near.into_split(), far.into_split()).await
                    };
                    tokio::select! {
                        biased;
                        () = link.until(|mode| mode == Mode::Reset) => link.hit(),
                        _ = carried => {}
                    }
                });
            }
        });
        Ok(address)
    }

    fn hit(&self) {
        self.hits.fetch_add(1, Ordering::Relaxed);
    }

    async fn until(&self, holds: impl Fn(Mode) -> bool) {
        _ = self.mode.subscribe().wait_for(|&mode| holds(mode)).await;
    }

    /// Lets something pass when the mode allows it, or fails if the connection is to break.
    async fn pass(&self, direction: Direction) -> io::Result<()> {
        let mode = *self.mode.borrow();
        if mode == Mode::Open || (mode, direction) == (Mode::LoseAnswers, Direction::Request) {
            return Ok(());
        }
        self.hit();
        match mode {
            Mode::Delay(delay) => tokio::time::sleep(delay).await,
            Mode::Hold => self.until(|mode| mode != Mode::Hold).await,
            _ => return Err(io::ErrorKind::ConnectionReset.into()),
        }
        Ok(())
    }

    async fn copy(&self, direction: Direction, mut from: OwnedReadHalf, mut to: OwnedWriteHalf) -> io::Result<()> {
        let mut buffer = Vec::with_capacity(64 << 10);
        while from.read_buf(&mut buffer).await? > 0 {
            self.pass(direction).await?;
            to.write_all(&buffer).await?;
            buffer.clear();
        }
        Ok(())
    }
}
