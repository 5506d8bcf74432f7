//! What a connection needs of the network. A simulator implements it to run the client with no sockets.

use std::pin::Pin;

use bytes::Bytes;

use super::Failure;

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Tells one link to a replica from the links before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkId(pub u64);

/// Carries gRPC calls to one replica. Pass it to [`Connection::over`](super::Connection::over).
///
/// A `path` is gRPC's, such as `/kafkaTable.KafkaTable/inc`. A request is one message with its five-byte prefix, and a
/// response is a message without it. The client keeps all time limits: it cancels a call by dropping its future or its
/// stream.
///
/// The client reads only tokio's clock, and draws nothing at random but fresh client ids. So it is deterministic on a
/// current-thread runtime with paused time, if the transport is and [`resume_at`](super::Client::resume_at) gives the ids.
pub trait Transport: Send + Sync {
    /// Makes a call that has one response. It connects first if there is no link.
    fn unary(&self, path: &'static str, frame: Bytes) -> BoxFuture<'_, Result<Bytes, Failure>>;

    /// Starts a call whose response is a stream. The future only connects and sends: the client takes a request for
    /// unsent if this runs out of time.
    fn stream(&self, path: &'static str, frame: Bytes) -> BoxFuture<'_, Result<Box<dyn MessageStream>, Failure>>;

    /// The link that a new call would use, or `None` if it would have to connect.
    ///
    /// Another process may be behind each new link, so the client asks the replica again what it holds whenever this
    /// changes.
    fn link(&self) -> Option<LinkId>;

    /// A transport to the same replica that shares no link with this one. Each watch takes its own.
    fn separate(&self) -> Box<dyn Transport>;
}

/// The response of a streaming call.
pub trait MessageStream: Send {
    /// The next message, or `None` once the call has ended well.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Bytes>, Failure>>;
}
