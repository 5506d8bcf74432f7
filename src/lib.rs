//! The client and the wire formats of kafkatable, a replicated table of counters whose log is Apache Kafka.
//!
//! ```no_run
//! use kafkatable::{Client, Inc};
//!
//! # async fn example() -> Result<(), kafkatable::client::Error> {
//! let mut client = Client::new(["localhost:3333", "localhost:3334"])?;
//! match client.inc("apples", -2).await? {
//!     Inc::Applied { value } => println!("{value} left"),
//!     other => println!("not applied: {other:?}"),
//! }
//! println!("{}", client.get("apples").await?);
//! # Ok(())
//! # }
//! ```

pub mod client;
pub mod grpc;
pub mod live;
mod protobuf;
mod request;
pub mod snapshot;
pub mod text;
pub mod tls;
pub mod wire;

pub use client::{Client, Inc};
pub use protobuf::Malformed;
pub use request::{Answer, Op, Request, Xid};
pub use wire::Outcome;

/// The longest key, and the longest client id, that a replica accepts in a call.
pub const NAME_MAX_BYTES: usize = 64 * 1024;
