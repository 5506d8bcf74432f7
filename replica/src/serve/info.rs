//! `describe`.

use std::sync::Arc;

use kafkatable::wire::{DescribeRequest, DescribeResponse, kafka_table_info_server::KafkaTableInfo};
use tonic::{Request, Response, Status as Failure};

use super::{await_recovery, unavailable};
use crate::shared::{Shared, Status};

pub struct Service(pub Arc<Shared>);

#[tonic::async_trait]
impl KafkaTableInfo for Service {
    async fn describe(&self, _: Request<DescribeRequest>) -> Result<Response<DescribeResponse>, Failure> {
        // Until then its flags have not been held against Kafka, and wrong ones would mislead every client.
        await_recovery(&self.0).await;
        let config = &self.0.config;
        match *self.0.status.borrow() {
            status @ (Status::Recovering | Status::Stopping) => Err(unavailable(status)),
            _ => Ok(Response::new(DescribeResponse {
                table: config.kind as i32,
                shard: config.shard.number() as u32,
                shards: config.shard.shards().count() as u32,
                prefix: config.prefix.clone(),
                cluster: self.0.cluster_id.get().cloned().unwrap_or_default(),
            })),
        }
    }
}
