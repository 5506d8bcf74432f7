//! gRPC over HTTP/2, which is how a client reaches real replicas.

mod call;
mod channel;
mod link;
mod messages;

pub use channel::Channel;
pub use messages::Messages;
