//! Everything in kafkatable that talks to a Kafka cluster: client settings, making topics, and reading and writing
//! records.

mod admin;
mod bootstrap;
mod cluster;
mod cluster_log;
mod handle;
mod leaders;
mod pinned;
mod prepare;
mod producer;
mod reader;
mod retry;
mod settings;
mod topic_rules;
mod view;
mod writer;

pub use admin::Setting;
pub use cluster::Cluster;
pub use cluster_log::ClusterLog;
pub use prepare::{create_topics, prepare_table};
pub use producer::Producer;
pub use reader::{Event, Reader};
pub use settings::{Acks, Reading, Settings};
pub use topic_rules::Accepted;
pub use view::TopicInfo;
pub use writer::ClusterWriter;

/// The version of librdkafka that is built in.
pub fn client_version() -> String {
    rdkafka::util::get_rdkafka_version().1
}
