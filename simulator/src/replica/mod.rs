//! A simulated replica: a real machine, and models of the Kafka clients and the gRPC server around it.

mod load;
mod produce;
mod read;
mod serve;
mod supervise;

pub use serve::{serve_stream, serve_unary};
pub use supervise::supervise;
