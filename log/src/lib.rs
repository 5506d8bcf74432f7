//! A table's log, wherever it lies: the names of its topics, the [`Log`] trait through which it is read, and Kafka's
//! segment files. It needs no Kafka client, so neither does the checker.

mod admin;
mod error;
mod export;
mod folder;
mod joined;
mod log;
pub mod segment;
pub mod snapshots;
mod topics;
pub mod trust;

pub use admin::{Admin, Append};
pub use error::Error;
pub use export::export;
pub use folder::FolderLog;
pub use joined::JoinedLog;
pub use log::{Entry, Log, Record, Visit, lacking_shards};
pub use topics::{Topic, Topics};
