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

pub mod client;
pub mod grpc;
pub mod live;
pub mod tls;
pub mod wire;

pub use client::{Client, Inc};
pub use kafkatable_protocol::{
    Answer, BARRIER_CLIENT, Description, Kind, Malformed, Method, NAME_MAX_BYTES, Op, Outcome, Request, Shape, Shard,
    Shards, StatusCode, Unacceptable, VALUE_MAX_BYTES, Value, Xid, snapshot, text,
};
