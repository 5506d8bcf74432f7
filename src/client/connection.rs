//! The way to one replica, and single attempts over it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use prost::Message;
use tokio::time::timeout;

use super::{
    Address, Failure, LinkId, MessageStream, Tls, Transport,
    description::{self, DESCRIBE, DescriptionCache},
    http2::{Channel, Messages},
};
use crate::{Answer, Description, Request, grpc, wire};

/// A connection to one replica. Clones share it.
///
/// It connects on first use, and again when its link has broken, has fallen silent, or takes no more calls.
#[derive(Clone)]
pub struct Connection(Arc<Shared>);

struct Shared {
    address: Address,
    network: Network,
    description: DescriptionCache,
    /// Held during a `describe` call, so that many callers make one.
    describing: tokio::sync::Mutex<()>,
}

/// HTTP/2 does not go through [`Transport`], which would cost an allocation for each call.
#[expect(clippy::large_enum_variant, reason = "there is one for each connection, and nearly all are HTTP/2")]
enum Network {
    Http2(Channel),
    Custom(Box<dyn Transport>),
}

impl Connection {
    pub fn new(address: Address, tls: Option<Tls>) -> Self {
        Self::on(address.clone(), Network::Http2(Channel::new(address, tls)))
    }

    /// A connection whose calls go through `transport`. The address only names the replica in errors and histories.
    pub fn over(address: Address, transport: impl Transport + 'static) -> Self {
        Self::on(address, Network::Custom(Box::new(transport)))
    }

    fn on(address: Address, network: Network) -> Self {
        Self(Arc::new(Shared { address, network, description: Default::default(), describing: Default::default() }))
    }

    /// Another connection to the same replica, which shares no link with this one.
    pub(crate) fn separate(&self) -> Self {
        let network = match &self.0.network {
            Network::Http2(channel) => Network::Http2(channel.separate()),
            Network::Custom(transport) => Network::Custom(transport.separate()),
        };
        Self::on(self.0.address.clone(), network)
    }

    pub fn address(&self) -> &Address {
        &self.0.address
    }

    /// Sends a request once.
    pub fn attempt<'a>(
        &'a self,
        request: Request<'_>,
        limit: Duration,
    ) -> impl Future<Output = Result<Answer, Failure>> + use<'a> {
        let (method, frame) = (request.op.method(), request.to_frame());
        async move { Ok(Answer::decode(method, self.call(method.path(), frame, limit).await?)?) }
    }

    /// The replica's whole state, as an encoded snapshot.
    pub async fn debug(&self, limit: Duration) -> Result<Bytes, Failure> {
        let response = self.call("/kafkaTable.KafkaTableDebug/debug", grpc::frame_of(&()), limit).await?;
        Ok(wire::KafkaTableDebugResponse::decode(response)?.snapshot)
    }

    /// What the replica holds. It is asked once per link, and again after a request has timed out.
    pub async fn describe(&self, limit: Duration) -> Result<Arc<Description>, Failure> {
        let ask = async {
            let _only_one = self.0.describing.lock().await;
            if let Some(known) = self.known_description() {
                return Ok(known);
            }
            let description = Arc::new(description::decode(self.unary(DESCRIBE, grpc::frame_of(&())).await)?);
            self.0.description.set(self.link(), &description);
            Ok(description)
        };
        timeout(limit, ask).await.map_err(|_| Failure::late(limit))?
    }

    pub(super) fn known_description(&self) -> Option<Arc<Description>> {
        self.0.description.get(self.link())
    }

    /// The next [`describe`](Self::describe) asks again.
    pub(super) fn forget_description(&self) {
        self.0.description.clear();
    }

    /// Starts a call whose response is a stream. `limit` is for connecting.
    pub(crate) async fn stream(
        &self,
        path: &'static str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<Box<dyn MessageStream>, Failure> {
        let frame = grpc::frame_of(request);
        let start = async {
            match &self.0.network {
                Network::Http2(channel) => {
                    let call = channel.start(path, frame, &self.0.description).await?;
                    Ok(Box::new(Messages::new(call)) as Box<dyn MessageStream>)
                }
                Network::Custom(transport) => transport.stream(path, frame).await,
            }
        };
        timeout(limit, start).await.map_err(Failure::unsent)?
    }

    async fn call(&self, path: &'static str, frame: Bytes, limit: Duration) -> Result<Bytes, Failure> {
        timeout(limit, self.unary(path, frame)).await.map_err(|_| Failure::late(limit))?
    }

    async fn unary(&self, path: &'static str, frame: Bytes) -> Result<Bytes, Failure> {
        match &self.0.network {
            Network::Http2(channel) => {
                let call = channel.start(path, frame, &self.0.description).await?;
                call.message().await
            }
            Network::Custom(transport) => transport.unary(path, frame).await,
        }
    }

    fn link(&self) -> Option<LinkId> {
        match &self.0.network {
            Network::Http2(channel) => channel.link_id(),
            Network::Custom(transport) => transport.link(),
        }
    }
}

#[cfg(test)]
mod tests;
