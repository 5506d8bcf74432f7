//! The client: routing to shards, failover between replicas, and retries under one xid.
//!
//! From the top down: a [`Client`] gives each request an xid, and `send` repeats it at the replicas that `failover`
//! chooses from the `directory`. A [`Connection`] makes one attempt, over HTTP/2 or over any other [`Transport`].

mod address;
mod attempt;
mod connection;
mod description;
mod directory;
mod discovery;
mod error;
mod failover;
mod failure;
mod http2;
mod options;
mod recorder;
mod send;
mod sequence;
mod survey;
mod table;
#[cfg(test)]
mod tests;
mod transport;

pub use address::{Address, InvalidAddress};
pub use attempt::Attempt;
pub use connection::Connection;
pub(crate) use directory::Directory;
pub(crate) use discovery::shape;
pub use error::{Error, Unanswered};
pub(crate) use failover::Failover;
pub use failover::pause_after;
pub use failure::Failure;
pub use options::Options;
pub use recorder::Recorder;
pub use send::Route;
pub use table::{Client, Inc};
pub use tonic::Code;
pub use transport::{BoxFuture, LinkId, MessageStream, Transport};

pub use crate::tls::Tls;
