//! The client and the wire formats of kafkatable, a replicated table of counters or strings whose log is Apache Kafka.
//!
//! ```no_run
//! use kafkatable::{Client, Inc};
//!
//! # async fn example() -> Result<(), kafkatable::client::Error> {
//! let mut stock = Client::new(["localhost:3333", "localhost:3334"])?;
//! match stock.inc("apples", -2).await? {
//!     Inc::Applied { value } => println!("{value} left"),
//!     other => println!("not applied: {other:?}"),
//! }
//!
//! // Any list of a table's replicas will do, of all its shards.
//! let mut names = Client::new(["localhost:4441", "localhost:4442"])?;
//! names.set("user/7", "Ada").await?;
//! assert_eq!(names.lookup("user/7").await?.as_deref(), Some("Ada"));
//! # Ok(())
//! # }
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

/// The longest key, and the longest client id, that a replica accepts in a call.
pub const NAME_MAX_BYTES: usize = 64 * 1024;
/// The longest value that a replica accepts in a set.
pub const VALUE_MAX_BYTES: usize = 512 * 1024;
