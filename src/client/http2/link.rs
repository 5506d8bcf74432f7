//! One HTTP/2 connection, and whether new calls should still use it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{sleep, timeout},
};

use crate::grpc;

/// A link is retired when calls have waited through this many ticks and none was answered. That takes 3 to 4 s, which is
/// longer than a watch's heartbeat and shorter than its patience.
const SILENT_TICKS_MAX: u8 = 4;
const TICK: Duration = Duration::from_secs(1);
/// Servers of grpc-java close a connection that keeps pinging more often than this.
const PING_INTERVAL: Duration = Duration::from_secs(300);
/// A link is closed when a ping goes unanswered this long.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// Clones share the connection. It closes when they are all gone and its last call has ended.
#[derive(Clone)]
pub struct Link {
    pub sender: SendRequest<Bytes>,
    pub silence: Arc<Silence>,
}

/// How long calls have waited on a link. It is 0 while none waits, and else 1 plus the ticks since the last answer.
#[derive(Default)]
pub struct Silence(AtomicU8);

impl Silence {
    /// A call begins to wait.
    #[inline]
    pub fn begin(&self) {
        if self.0.load(Relaxed) == 0 {
            self.0.store(1, Relaxed);
        }
    }

    /// The other side has sent something.
    #[inline]
    pub fn end(&self) {
        self.0.store(0, Relaxed);
    }

    async fn until_too_long(&self) {
        loop {
            sleep(TICK).await;
            let before = self.0.fetch_update(Relaxed, Relaxed, |ticks| (ticks > 0).then_some(ticks + 1));
            if before.is_ok_and(|ticks| ticks >= SILENT_TICKS_MAX) {
                return;
            }
        }
    }
}

impl Link {
    /// Returns the link, and the work that keeps it going, for the caller to spawn. That work calls `retire` once the
    /// link has fallen silent, and when it has ended.
    pub async fn open(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        retire: impl Fn(&Arc<Silence>) + Send + Sync + 'static,
    ) -> Result<(Self, impl Future<Output = ()> + Send + 'static), h2::Error> {
        let (sender, mut connection) = Builder::new()
            .initial_connection_window_size(grpc::WINDOW_BYTES)
            .initial_window_size(grpc::WINDOW_BYTES / 2)
            .enable_push(false)
            .max_concurrent_reset_streams(grpc::RESETS_MAX)
            .max_local_error_reset_streams(None)
            .handshake(stream)
            .await?;
        let mut pings = connection.ping_pong().expect("taken once");
        // Nothing is sent until the other side has shown that it speaks HTTP/2 and accepts our certificate.
        tokio::select! {
            biased;
            ended = &mut connection => ended.and(Err(h2::Reason::CONNECT_ERROR.into()))?,
            pong = pings.ping(h2::Ping::opaque()) => pong?,
        };
        let link = Self { sender, silence: Arc::default() };
        let silence = Arc::clone(&link.silence);
        let work = async move {
            // A silent link may only lead to a slow replica, so its open calls go on for as long as pings are answered.
            let until_dead = async {
                tokio::select! {
                    () = silence.until_too_long() => retire(&silence),
                    () = until_ping_fails(&mut pings) => return,
                }
                if answers_ping(&mut pings).await {
                    until_ping_fails(&mut pings).await;
                }
            };
            tokio::select! {
                biased;
                _ = connection => {}
                () = until_dead => {}
            }
            retire(&silence);
        };
        Ok((link, work))
    }
}

async fn until_ping_fails(pings: &mut h2::PingPong) {
    loop {
        sleep(PING_INTERVAL).await;
        if !answers_ping(pings).await {
            return;
        }
    }
}

async fn answers_ping(pings: &mut h2::PingPong) -> bool {
    matches!(timeout(PING_TIMEOUT, pings.ping(h2::Ping::opaque())).await, Ok(Ok(_)))
}
