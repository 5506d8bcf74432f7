//! One HTTP/2 connection to one replica, and single attempts over it.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use h2::client::SendRequest;
use http::{Uri, uri::Authority};
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{Code, Error, Messages, Tls, unary};
use crate::{Answer, Op, Request, grpc, text::Printable, wire};

/// A link that died in silence is given up when a ping goes unanswered this long.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Authority);

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let whole = |authority: &Authority| authority.port().is_some() && !authority.host().is_empty();
        let authority = text.trim().parse().ok().filter(|authority| whole(authority) && !text.contains('@'));
        authority.map(Self).ok_or_else(|| Error::Address(text.to_owned()))
    }
}

impl From<std::net::SocketAddr> for Address {
    fn from(address: std::net::SocketAddr) -> Self {
        address.to_string().parse().expect("a socket address has a host and a port")
    }
}

impl AsRef<str> for Address {
    fn as_ref(&self) -> &str {
        self.0.as_str()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why an attempt got no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} ({code:?})", Printable(message))]
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// False if the request is known not to have left this machine.
    pub sent: bool,
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), sent: true }
    }

    pub(crate) fn late(limit: Duration) -> Self {
        Self::new(Code::DeadlineExceeded, format_args!("no answer within {limit:.1?}"))
    }

    fn unsent(error: std::io::Error) -> Self {
        Self { sent: false, ..Self::new(Code::Unavailable, error) }
    }

    /// Whether the replica turned the request down unrun, as any other would.
    pub fn is_final(&self) -> bool {
        use Code::*;
        matches!(self.code, InvalidArgument | OutOfRange | Unimplemented | Unauthenticated | PermissionDenied)
    }
}

/// A link to one replica that connects on first use and again after it breaks. Clones share it.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    address: Address,
    tls: Option<Tls>,
    inc: Uri,
    get: Uri,
    debug: Uri,
    sender: Arc<Mutex<Option<SendRequest<Bytes>>>>,
    /// Held while connecting, so that many callers make one connection.
    connecting: tokio::sync::Mutex<()>,
}

impl Connection {
    pub fn new(address: Address, tls: Option<Tls>) -> Self {
        let uri = |method| method_uri(&address, tls.as_ref(), method);
        let (inc, get, debug) = (uri("KafkaTable/inc"), uri("KafkaTable/get"), uri("KafkaTableDebug/debug"));
        Self(Arc::new(Shared { address, tls, inc, get, debug, sender: Arc::default(), connecting: Default::default() }))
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
        if request.op == Op::Get {
            self.call::<wire::GetResponse>(&self.0.get, frame, limit).await.map(Answer::from)
        } else {
            self.call::<wire::IncResponse>(&self.0.inc, frame, limit).await.map(Answer::from)
        }
    }

    /// The replica's whole state, as an encoded snapshot.
    pub async fn debug(&self, limit: Duration) -> Result<Bytes, Failure> {
        let response: wire::KafkaTableDebugResponse = self.call(&self.0.debug, grpc::frame(0, |_| ()), limit).await?;
        Ok(response.snapshot)
    }

    /// Starts a call whose response is a stream. `limit` is for connecting.
    pub(crate) async fn stream(
        &self,
        method: &str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<Messages, Failure> {
        let sender = self.connect_within(limit).await?;
        let frame = grpc::frame(request.encoded_len(), |out| _ = request.encode(out));
        unary::start(sender, &method_uri(&self.0.address, self.0.tls.as_ref(), method), frame).map(Messages::new)
    }

    async fn call<R: Message + Default>(&self, method: &Uri, frame: Bytes, limit: Duration) -> Result<R, Failure> {
        let exchange = async {
            let sender = match self.current() {
                Some(sender) => sender,
                None => Box::pin(self.connect()).await.map_err(Failure::unsent)?,
            };
            unary::call(sender, method, frame).await
        };
        let message = timeout(limit, exchange).await.map_err(|_| Failure::late(limit))??;
        R::decode(message).map_err(|error| Failure::new(Code::Internal, error))
    }

    fn current(&self) -> Option<SendRequest<Bytes>> {
        self.0.sender.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    async fn connect(&self) -> std::io::Result<SendRequest<Bytes>> {
        let _only_one = self.0.connecting.lock().await;
        if let Some(sender) = self.current() {
            return Ok(sender);
        }
        let stream = TcpStream::connect(self.0.address.as_ref()).await?;
        stream.set_nodelay(true)?;
        match &self.0.tls {
            Some(tls) => {
                self.handshake(tls.connect(self.0.address.0.host().trim_matches(['[', ']']), stream).await?).await
            }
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
        *self.0.sender.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender.clone());
        let slot = Arc::downgrade(&self.0.sender);
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = until_silent(pings) => {}
            }
            if let Some(slot) = slot.upgrade() {
                *slot.lock().unwrap_or_else(PoisonError::into_inner) = None;
            }
        });
        Ok(sender)
    }
}

fn method_uri(address: &Address, tls: Option<&Tls>, method: &str) -> Uri {
    let scheme = if tls.is_some() { "https" } else { "http" };
    format!("{scheme}://{address}/kafkaTable.{method}").parse().expect("a checked authority")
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
