//! Everything in kafkatable that touches Kafka: client settings, topics, reading and writing records, and Kafka's
//! segment files.
//!
//! A table's log is read through [`Log`], from a cluster ([`LiveLog`]) or from a folder ([`FolderLog`]).

mod cluster;
mod error;
mod export;
mod folder;
pub mod frame;
mod handle;
mod joined;
mod live;
mod log;
mod producer;
mod reader;
pub mod segment;
mod settings;
pub mod snapshots;
mod table;
mod topics;

pub use cluster::{Cluster, Setting, TopicInfo};
pub use error::Error;
pub use export::export;
pub use folder::FolderLog;
pub use joined::JoinedLog;
pub use live::LiveLog;
pub use log::{Entry, Log, Record, Visit, lacking_shards};
pub use producer::{Acks, Producer};
pub use reader::{Event, Reader, Reading};
pub use settings::Settings;
pub use table::{Retention, create_topics, prepare_table};
pub use topics::{Topic, Topics};

/// The version of librdkafka that is built in.
pub fn client_version() -> String {
    rdkafka::util::get_rdkafka_version().1
}
