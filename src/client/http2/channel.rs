//! The HTTP/2 links to one replica, of which new calls use one at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use http::Uri;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{
    call::{Call, Opened},
    link::{Link, Silence},
};
use crate::{
    Method,
    client::{
        Address, Failure, LinkId, Tls,
        description::{self, DESCRIBE, DescriptionCache},
    },
    grpc,
};

/// It connects on first use, and again when its link has broken, has fallen silent, or takes no more calls.
pub struct Channel {
    address: Address,
    tls: Option<Tls>,
    /// By [`Method`].
    methods: [Uri; Method::ALL.len()],
    slot: Arc<Slot>,
    /// Counts the links. It is held while connecting, so that many callers make one connection.
    connecting: tokio::sync::Mutex<u64>,
}

/// The link that new calls use, if there is one.
#[derive(Default)]
struct Slot(Mutex<Option<Current>>);

struct Current {
    link: Link,
    id: LinkId,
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

impl Channel {
    pub fn new(address: Address, tls: Option<Tls>) -> Self {
        let methods = Method::ALL.map(|method| uri(&address, tls.as_ref(), method.path()));
        Self { address, tls, methods, slot: Arc::default(), connecting: Default::default() }
    }

    /// Another channel to the same replica, which shares no link with this one.
    pub fn separate(&self) -> Self {
        Self::new(self.address.clone(), self.tls.clone())
    }

    pub fn link_id(&self) -> Option<LinkId> {
        self.slot.lock().as_ref().map(|current| current.id)
    }

    /// Sends a call's one request. `known` has what the caller takes the replica to hold.
    pub async fn start(&self, path: &str, frame: Bytes, known: &DescriptionCache) -> Result<Call, Failure> {
        let link = match self.current() {
            Some(link) => link,
            None => Box::pin(self.connect()).await?,
        };
        let spent = match Call::open(link, self.uri(path)) {
            Ok(opened) => return opened.send(frame),
            Err(spent) => spent,
        };
        Box::pin(self.open_on_new_link(spent, path, known)).await?.send(frame)
    }

    /// A link that has run out of stream ids, or has got GOAWAY, stays up for its open calls and takes no new one.
    async fn open_on_new_link(
        &self,
        spent: Arc<Silence>,
        path: &str,
        known: &DescriptionCache,
    ) -> Result<Opened, Failure> {
        let expected = known.get(self.link_id());
        self.slot.retire(&spent);
        let link = self.connect().await?;
        let open =
            |path| Call::open(link.clone(), self.uri(path)).map_err(|_| Failure::unsent("the replica takes no calls"));
        // The caller chose this replica for what it held, and another process may have taken its address.
        if let Some(expected) = expected {
            let described = async { open(DESCRIBE)?.send(grpc::frame_of(&()))?.message().await };
            let found = description::decode(described.await).map_err(|failure| Failure { sent: false, ..failure })?;
            if found != *expected {
                return Err(Failure::unsent(format_args!("the replica now holds {found}")));
            }
        }
        open(path)
    }

    #[inline]
    fn uri(&self, path: &str) -> Uri {
        match Method::ALL.iter().position(|method| method.path() == path) {
            Some(method) => self.methods[method].clone(),
            None => uri(&self.address, self.tls.as_ref(), path),
        }
    }

    fn current(&self) -> Option<Link> {
        self.slot.lock().as_ref().map(|current| current.link.clone())
    }

    async fn connect(&self) -> Result<Link, Failure> {
        let mut links = self.connecting.lock().await;
        if let Some(link) = self.current() {
            return Ok(link);
        }
        *links += 1;
        let stream = TcpStream::connect(self.address.as_ref()).await.map_err(Failure::unsent)?;
        stream.set_nodelay(true).map_err(Failure::unsent)?;
        match &self.tls {
            Some(tls) => {
                let stream = tls.connect(self.address.host(), stream).await.map_err(Failure::unsent)?;
                self.install(stream, LinkId(*links)).await
            }
            None => self.install(stream, LinkId(*links)).await,
        }
        .map_err(|error| Failure::unsent(format_args!("{error}; is this a replica, and do both sides agree on TLS?")))
    }

    /// Makes a link over `stream` the current one.
    async fn install(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        id: LinkId,
    ) -> Result<Link, h2::Error> {
        let slot = Arc::downgrade(&self.slot);
        let retire = move |silence: &Arc<Silence>| slot.upgrade().iter().for_each(|slot| slot.retire(silence));
        let (link, work) = Link::open(stream, retire).await?;
        *self.slot.lock() = Some(Current { link: link.clone(), id });
        tokio::spawn(work);
        Ok(link)
    }
}

fn uri(address: &Address, tls: Option<&Tls>, path: &str) -> Uri {
    let scheme = if tls.is_some() { "https" } else { "http" };
    format!("{scheme}://{address}{path}").parse().expect("a checked authority")
}
