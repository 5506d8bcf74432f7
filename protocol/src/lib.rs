//! The wire formats of kafkatable: calls, records, snapshots, pages of live updates, and the shard hash.
//!
//! Nothing here opens a file or a socket. Programs that use a table want the crate `kafkatable`, which re-exports these types.

mod answer;
mod command;
mod description;
pub mod frame;
pub mod history;
mod limits;
mod op;
pub mod page;
mod protobuf;
mod request;
pub mod restore_mark;
mod shard;
pub mod snapshot;
mod status;
mod table;
pub mod text;
pub mod wire;
mod xid;

pub use answer::Answer;
pub use command::{Command, CommandResult, Position};
pub use description::Description;
pub use limits::{NAME_MAX_BYTES, Unacceptable, VALUE_MAX_BYTES};
pub use op::{Method, Op};
pub use protobuf::Malformed;
pub use request::{BARRIER_CLIENT, Request};
pub use shard::{Shard, Shards};
pub use status::StatusCode;
pub use table::{Kind, Shape, Value};
pub use wire::Outcome;
pub use xid::{Xid, XidRef};
