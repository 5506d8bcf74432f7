//! Everything in kafkatable that talks to a Kafka cluster: client settings, making topics, and reading and writing
//! records.

mod cluster;
mod cluster_log;
mod handle;
mod prepare;
mod producer;
mod reader;
mod settings;

pub use cluster::{Cluster, Setting, TopicInfo};
pub use cluster_log::ClusterLog;
pub use prepare::{Retention, create_topics, prepare_table};
pub use producer::{Acks, Producer};
pub use reader::{Event, Reader, Reading};
pub use settings::Settings;

/// The version of librdkafka that is built in.
pub fn client_version() -> String {
    rdkafka::util::get_rdkafka_version().1
}
