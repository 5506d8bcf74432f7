//! Accepts connections, and keeps their number within a limit.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll},
    time::Duration,
};

use futures_util::StreamExt;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tonic::transport::server::TcpIncoming;

use super::account::{Account, Accounts};
use crate::shared::Shared;

/// Each costs tens of KiB in buffers.
const CONNECTIONS_MAX: usize = 8192;
pub const METRICS_CONNECTIONS_MAX: usize = 16;
/// The usual limit on open files, for a system that does not tell its own.
const FILES_USUAL: u64 = 1024;

/// How many gRPC connections there may be. Clients get at most half of the descriptors, so that Kafka can always be
/// reached. The process's soft limit is first raised as far as is needed and allowed.
pub fn connections_max() -> usize {
    let wanted = 2 * (CONNECTIONS_MAX + METRICS_CONNECTIONS_MAX) as u64;
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((FILES_USUAL, FILES_USUAL));
    let raised = wanted.min(hard);
    let files = if soft >= raised || setrlimit(Resource::RLIMIT_NOFILE, raised, hard).is_ok() { raised } else { soft };
    let connections = (files as usize / 2).saturating_sub(METRICS_CONNECTIONS_MAX).max(1);
    if connections < CONNECTIONS_MAX {
        tracing::info!("keeping at most {connections} connections, since the process may open only {files} files");
    }
    connections
}

pub struct Listener {
    incoming: TcpIncoming,
    places: Arc<Semaphore>,
    accounts: Arc<Accounts>,
}

impl Listener {
    pub fn new(shared: &Arc<Shared>, listener: TcpListener, connections_max: usize) -> Self {
        Self {
            incoming: TcpIncoming::from(listener)
                .with_nodelay(Some(true))
                .with_keepalive(Some(Duration::from_secs(60))),
            places: Arc::new(Semaphore::new(connections_max)),
            accounts: Accounts::new(Arc::clone(shared)),
        }
    }

    /// A connection past the limit takes the place of the least active one. Whoever serves a socket must drop it once
    /// its account is closed.
    pub async fn accept(&mut self) -> Socket {
        let (stream, peer) = loop {
            match self.incoming.next().await {
                Some(Ok(stream)) => match stream.peer_addr() {
                    Ok(peer) => break (stream, peer),
                    // The client has left already.
                    Err(_) => continue,
                },
                // Most likely the system can open no file just now.
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        };
        if self.places.available_permits() == 0 {
            self.accounts.close_least_active();
        }
        let place = Arc::clone(&self.places).acquire_owned().await.expect("the semaphore is never closed");
        Socket { stream, account: self.accounts.add(peer), _place: place }
    }
}

/// A client's TCP connection. It tells its account whether writes are getting through.
pub struct Socket {
    stream: TcpStream,
    pub account: Arc<Account>,
    _place: OwnedSemaphorePermit,
}

impl Socket {
    fn note<T>(&self, write: Poll<T>) -> Poll<T> {
        self.account.is_write_blocked.store(write.is_pending(), Relaxed);
        write
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.account.remove();
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.note(write)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let write = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.note(write)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
