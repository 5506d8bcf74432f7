//! The client and the wire formats of kafkatable, a replicated table of counters or strings whose log is Apache Kafka.
//!
//! A [`Client`] takes the addresses of a table's replicas, such as `["localhost:3333", "localhost:3334"]`.
//!
//! ```
//! use kafkatable::{Client, Inc};
//!
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/example_table.rs"));
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let replicas = example_table(kafkatable::Kind::Counters, 1).await;
//! let mut client = Client::new(&replicas)?;
//! assert_eq!(client.inc("apples", 5).await?, Inc::Applied { value: 5 });
//! assert_eq!(client.inc("apples", -9).await?, Inc::BelowZero { value: 5 });
//!
//! // A request that is repeated under its xid counts once.
//! let xid = client.next_xid().clone();
//! for _ in 0..2 {
//!     client.resume_at(xid.clone());
//!     assert_eq!(client.inc("apples", 1).await?, Inc::Applied { value: 6 });
//! }
//! assert_eq!(client.get("apples").await?, 6);
//! # Ok(()) }
//! ```
//!
//! With shards it takes replicas of each, in any order, and finds out who holds what.
//!
//! ```
//! use kafkatable::Client;
//!
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/example_table.rs"));
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let replicas = example_table(kafkatable::Kind::Strings, 2).await;
//! let mut client = Client::new(&replicas)?;
//! assert_eq!(client.shape().await?.to_string(), "strings in 2 shards");
//! client.set("user/7", "Ada").await?;
//! assert_eq!(client.lookup("user/7").await?.as_deref(), Some("Ada"));
//! assert!(client.remove("user/7").await?);
//! assert_eq!(client.lookup("user/7").await?, None);
//! # Ok(()) }
//! ```

mod answer;
pub mod client;
pub mod grpc;
pub mod live;
mod op;
mod protobuf;
mod request;
mod shard;
pub mod snapshot;
mod table;
pub mod text;
pub mod tls;
pub mod wire;
mod xid;

pub use answer::Answer;
pub use client::{Client, Inc};
pub use op::{Method, Op};
pub use protobuf::Malformed;
pub use request::Request;
pub use shard::{Shard, Shards};
pub use table::{Kind, Shape, Value};
pub use wire::Outcome;
pub use xid::Xid;

/// The client id of the reads that replicas write to the log to prove themselves up to date.
pub const BARRIER_CLIENT: &str = "kafkatable/barrier";
/// The longest key, and the longest client id, that a replica accepts in a call.
pub const NAME_MAX_BYTES: usize = 64 * 1024;
/// The longest value that a replica accepts in a set.
pub const VALUE_MAX_BYTES: usize = 512 * 1024;
