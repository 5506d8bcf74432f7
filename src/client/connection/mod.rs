//! The way to one replica, and single attempts over it.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use http::Uri;
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::{
    Address, Code, Failure, Messages, Tls,
    call::{Call, Opened},
    link::{Link, Silence},
};
use crate::{Answer, Description, Method, Request, grpc, wire};

const DESCRIBE: &str = "/kafkaTable.KafkaTableInfo/describe";

/// A connection to one replica. Clones share it.
///
/// It connects on first use, and again when its link has broken, has fallen silent, or takes no more calls.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    address: Address,
    tls: Option<Tls>,
    /// By [`Method`].
    methods: [Uri; Method::ALL.len()],
    slot: Arc<Slot>,
    /// Held while connecting, so that many callers make one connection.
    connecting: tokio::sync::Mutex<()>,
}

/// The link that new calls use, if there is one.
#[derive(Default)]
struct Slot(Mutex<Option<Current>>);

struct Current {
    link: Link,
    /// It goes with the link, since the next process at this address may hold something else.
    holding: Option<Arc<Description>>,
}

impl Slot {
    fn lock(&self) -> MutexGuard<'_, Option<Current>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes out the link that `silence` belongs to, unless another has replaced it already.
    fn retire(&self, silence: &Arc<Silence>) {
        self.lock().take_if(|current| Arc::ptr_eq(&current.link.silence, silence));
    }
}

impl Connection {
    pub fn new(address: Address, tls: Option<Tls>) -> Self {
        let methods = Method::ALL.map(|method| uri(&address, tls.as_ref(), method.path()));
        Self(Arc::new(Shared { address, tls, methods, slot: Arc::default(), connecting: Default::default() }))
    }

    /// Another connection to the same replica, which shares no link with this one.
    pub(crate) fn separate(&self) -> Self {
        Self::new(self.0.address.clone(), self.0.tls.clone())
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// Connects now, if it is not connected.
    pub async fn open(&self, limit: Duration) -> Result<(), Failure> {
        timeout(limit, self.connect()).await.unwrap_or_else(|late| Err(Failure::unsent(late))).map(drop)
    }

    /// Sends a request once.
    pub async fn attempt(&self, request: Request<'_>, limit: Duration) -> Result<Answer, Failure> {
        let frame = request.to_frame();
        let method = request.op.method();
        Ok(Answer::decode(method, self.call(&self.0.methods[method as usize], frame, limit).await?)?)
    }

    /// The replica's whole state, as an encoded snapshot.
    pub async fn debug(&self, limit: Duration) -> Result<Bytes, Failure> {
        let response = self.call(&self.uri("/kafkaTable.KafkaTableDebug/debug"), grpc::frame_of(&()), limit).await?;
        Ok(wire::KafkaTableDebugResponse::decode(response)?.snapshot)
    }

    /// What the replica holds. It is asked once per connection, and again after a request has timed out.
    pub async fn holding(&self, limit: Duration) -> Result<Arc<Description>, Failure> {
        if let Some(known) = self.known_holding() {
            return Ok(known);
        }
        let holding = Arc::new(holding_from(self.call(&self.uri(DESCRIBE), grpc::frame_of(&()), limit).await)?);
        if let Some(current) = &mut *self.0.slot.lock() {
            current.holding = Some(Arc::clone(&holding));
        }
        Ok(holding)
    }

    pub(super) fn known_holding(&self) -> Option<Arc<Description>> {
        self.0.slot.lock().as_ref()?.holding.clone()
    }

    /// The next [`holding`](Self::holding) asks again.
    pub(super) fn forget_holding(&self) {
        if let Some(current) = &mut *self.0.slot.lock() {
            current.holding = None;
        }
    }

    /// Starts a call whose response is a stream. `limit` is for connecting.
    pub(crate) async fn stream(
        &self,
        path: &str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<Messages, Failure> {
        let started = timeout(limit, self.start(&self.uri(path), grpc::frame_of(request))).await;
        started.map_err(Failure::unsent)?.map(Messages::new)
    }

    fn uri(&self, path: &str) -> Uri {
        uri(&self.0.address, self.0.tls.as_ref(), path)
    }

    async fn call(&self, method: &Uri, frame: Bytes, limit: Duration) -> Result<Bytes, Failure> {
        let exchange = async { self.start(method, frame).await?.message().await };
        timeout(limit, exchange).await.map_err(|_| Failure::late(limit))?
    }

    async fn start(&self, method: &Uri, frame: Bytes) -> Result<Call, Failure> {
        let link = match self.current() {
            Some(link) => link,
            None => Box::pin(self.connect()).await?,
        };
        match Call::open(link, method) {
            Ok(opened) => opened,
            Err(spent) => Box::pin(self.open_on_new_link(spent, method)).await?,
        }
        .send(frame)
    }

    /// A link that has run out of stream ids, or has got GOAWAY, stays up for its open calls and takes no new one.
    async fn open_on_new_link(&self, spent: Arc<Silence>, method: &Uri) -> Result<Opened, Failure> {
        let expected = self.known_holding();
        self.0.slot.retire(&spent);
        let link = self.connect().await?;
        let open =
            |method: &Uri| Call::open(link.clone(), method).map_err(|_| Failure::unsent("the replica takes no calls"));
        // The caller chose this replica for what it held, and another process may have taken its address.
        if let Some(expected) = expected {
            let described = async { open(&self.uri(DESCRIBE))?.send(grpc::frame_of(&()))?.message().await };
            let holding = holding_from(described.await).map_err(|failure| Failure { sent: false, ..failure })?;
            if holding != *expected {
                return Err(Failure::unsent(format_args!("the replica now holds {holding}")));
            }
        }
        open(method)
    }

    fn current(&self) -> Option<Link> {
        self.0.slot.lock().as_ref().map(|current| current.link.clone())
    }

    async fn connect(&self) -> Result<Link, Failure> {
        let _only_one = self.0.connecting.lock().await;
        if let Some(link) = self.current() {
            return Ok(link);
        }
        let stream = TcpStream::connect(self.0.address.as_ref()).await.map_err(Failure::unsent)?;
        stream.set_nodelay(true).map_err(Failure::unsent)?;
        match &self.0.tls {
            Some(tls) => {
                let stream = tls.connect(self.0.address.host(), stream).await.map_err(Failure::unsent)?;
                self.install(stream).await
            }
            None => self.install(stream).await,
        }
        .map_err(|error| Failure::unsent(format_args!("{error}; is this a replica, and do both sides agree on TLS?")))
    }

    /// Makes a link over `stream` the current one.
    async fn install(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<Link, h2::Error> {
        let slot = Arc::downgrade(&self.0.slot);
        let retire = move |silence: &Arc<Silence>| slot.upgrade().iter().for_each(|slot| slot.retire(silence));
        let (link, work) = Link::open(stream, retire).await?;
        *self.0.slot.lock() = Some(Current { link: link.clone(), holding: None });
        tokio::spawn(work);
        Ok(link)
    }
}

fn uri(address: &Address, tls: Option<&Tls>, path: &str) -> Uri {
    let scheme = if tls.is_some() { "https" } else { "http" };
    format!("{scheme}://{address}{path}").parse().expect("a checked authority")
}

fn holding_from(described: Result<Bytes, Failure>) -> Result<Description, Failure> {
    match described {
        Ok(response) => Description::from_wire(Message::decode(response)?)
            .ok_or_else(|| Failure::new(Code::Internal, "it describes a table that this client does not know")),
        Err(failure) if failure.code == Code::Unimplemented => Ok(Description::default()),
        Err(failure) => Err(failure),
    }
}

#[cfg(test)]
mod tests;
