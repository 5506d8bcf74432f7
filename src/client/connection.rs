//! One HTTP/2 connection to one replica, and single attempts over it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use h2::client::SendRequest;
use http::Uri;
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{Address, Code, Failure, Holding, Messages, Tls, call};
use crate::{Answer, Method, Request, grpc, wire};

/// A link that died in silence is given up when a ping goes unanswered this long.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// A link to one replica that connects on first use and again after it breaks. Clones share it.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    address: Address,
    tls: Option<Tls>,
    /// By [`Method`].
    methods: [Uri; Method::ALL.len()],
    link: Arc<Slot>,
    /// Held while connecting, so that many callers make one connection.
    connecting: tokio::sync::Mutex<()>,
}

/// Empty while there is no connection.
#[derive(Default)]
struct Slot(Mutex<Option<Link>>);

impl Slot {
    fn lock(&self) -> MutexGuard<'_, Option<Link>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Link {
    sender: SendRequest<Bytes>,
    /// It goes with the link, since the next process at this address may hold something else.
    holding: Option<Arc<Holding>>,
}

impl Connection {
    pub fn new(address: Address, tls: Option<Tls>) -> Self {
        let methods = Method::ALL.map(|method| uri(&address, tls.as_ref(), method.path()));
        Self(Arc::new(Shared { address, tls, methods, link: Arc::default(), connecting: Default::default() }))
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// Connects now, if it is not connected.
    pub async fn open(&self, limit: Duration) -> Result<(), Failure> {
        self.connect_within(limit).await.map(drop)
    }

    async fn connect_within(&self, limit: Duration) -> Result<SendRequest<Bytes>, Failure> {
        timeout(limit, self.connect()).await.unwrap_or_else(|late| Err(late.into())).map_err(Failure::unsent)
    }

    /// Sends a request once.
    pub async fn attempt(&self, request: Request<'_>, limit: Duration) -> Result<Answer, Failure> {
        let frame = grpc::frame(request.message_len(), |out| request.put_message(out));
        let method = request.op.method();
        Ok(Answer::decode(method, self.call(&self.0.methods[method as usize], frame, limit).await?)?)
    }

    /// The replica's whole state, as an encoded snapshot.
    pub async fn debug(&self, limit: Duration) -> Result<Bytes, Failure> {
        let response = self.ask("/kafkaTable.KafkaTableDebug/debug", limit).await?;
        Ok(wire::KafkaTableDebugResponse::decode(response)?.snapshot)
    }

    /// What the replica holds. It is asked once per connection, and again after a request has timed out.
    pub async fn holding(&self, limit: Duration) -> Result<Arc<Holding>, Failure> {
        if let Some(known) = self.known_holding() {
            return Ok(known);
        }
        let holding = Arc::new(match self.ask("/kafkaTable.KafkaTableInfo/describe", limit).await {
            Ok(response) => wire::DescribeResponse::decode(response)?.try_into()?,
            Err(failure) if failure.code == Code::Unimplemented => Holding::default(),
            Err(failure) => return Err(failure),
        });
        if let Some(link) = &mut *self.0.link.lock() {
            link.holding = Some(Arc::clone(&holding));
        }
        Ok(holding)
    }

    pub(super) fn known_holding(&self) -> Option<Arc<Holding>> {
        self.0.link.lock().as_ref()?.holding.clone()
    }

    /// The next [`holding`](Self::holding) asks again.
    pub(super) fn forget_holding(&self) {
        if let Some(link) = &mut *self.0.link.lock() {
            link.holding = None;
        }
    }

    /// Starts a call whose response is a stream. `limit` is for connecting.
    pub(crate) async fn stream(
        &self,
        path: &str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<Messages, Failure> {
        let sender = self.connect_within(limit).await?;
        call::start(sender, &uri(&self.0.address, self.0.tls.as_ref(), path), grpc::frame_of(request))
            .map(Messages::new)
    }

    /// A call whose request is empty.
    async fn ask(&self, path: &str, limit: Duration) -> Result<Bytes, Failure> {
        self.call(&uri(&self.0.address, self.0.tls.as_ref(), path), grpc::frame_of(&()), limit).await
    }

    async fn call(&self, method: &Uri, frame: Bytes, limit: Duration) -> Result<Bytes, Failure> {
        let exchange = async {
            let sender = match self.current() {
                Some(sender) => sender,
                None => Box::pin(self.connect()).await.map_err(Failure::unsent)?,
            };
            call::unary(sender, method, frame).await
        };
        timeout(limit, exchange).await.map_err(|_| Failure::late(limit))?
    }

    fn current(&self) -> Option<SendRequest<Bytes>> {
        self.0.link.lock().as_ref().map(|link| link.sender.clone())
    }

    async fn connect(&self) -> std::io::Result<SendRequest<Bytes>> {
        let _only_one = self.0.connecting.lock().await;
        if let Some(sender) = self.current() {
            return Ok(sender);
        }
        let stream = TcpStream::connect(self.0.address.as_ref()).await?;
        stream.set_nodelay(true)?;
        match &self.0.tls {
            Some(tls) => self.handshake(tls.connect(self.0.address.host(), stream).await?).await,
            None => self.handshake(stream).await,
        }
        .map_err(|error| std::io::Error::other(format!("{error}; is this a replica, and do both sides agree on TLS?")))
    }

    async fn handshake(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<SendRequest<Bytes>, h2::Error> {
        let (sender, mut connection) = h2::client::Builder::new()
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
        *self.0.link.lock() = Some(Link { sender: sender.clone(), holding: None });
        let slot = Arc::downgrade(&self.0.link);
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = until_silent(pings) => {}
            }
            if let Some(slot) = slot.upgrade() {
                *slot.lock() = None;
            }
        });
        Ok(sender)
    }
}

fn uri(address: &Address, tls: Option<&Tls>, path: &str) -> Uri {
    let scheme = if tls.is_some() { "https" } else { "http" };
    format!("{scheme}://{address}{path}").parse().expect("a checked authority")
}

/// Pings no more often than grpc-java's servers allow by default.
async fn until_silent(mut pings: h2::PingPong) {
    loop {
        tokio::time::sleep(Duration::from_secs(300)).await;
        if !matches!(timeout(PING_TIMEOUT, pings.ping(h2::Ping::opaque())).await, Ok(Ok(_))) {
            return;
        }
    }
}
