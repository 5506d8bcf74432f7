//! What the replica's tasks and threads share.

use std::sync::OnceLock;

use crate::{Config, driver::Driver, live::Feed, metrics::Metrics};

pub struct Shared {
    pub config: Config,
    pub driver: Driver,
    /// Known once Kafka has been reached, if it tells.
    pub cluster_id: OnceLock<String>,
    pub feed: Feed,
    pub metrics: Metrics,
}
