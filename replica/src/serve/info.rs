//! `describe`.

use std::sync::Arc;

use kafkatable::{
    Description,
    wire::{DescribeRequest, DescribeResponse, kafka_table_info_server::KafkaTableInfo},
};
use kafkatable_machine::{Machine, Refusal};
use tonic::{Request, Response, Status as Failure};

use super::health::{await_recovery, refuse};
use crate::shared::Shared;

pub struct Service(pub Arc<Shared>);

#[tonic::async_trait]
impl KafkaTableInfo for Service {
    async fn describe(&self, _: Request<DescribeRequest>) -> Result<Response<DescribeResponse>, Failure> {
        await_recovery(&self.0).await;
        let (config, status) = (&self.0.config, self.0.driver.inspect(Machine::status));
        if !status.may_describe() {
            return Err(refuse(Refusal::NotServing(status)));
        }
        let (prefix, cluster) = (Some(config.prefix.clone()), self.0.cluster_id.get().cloned());
        Ok(Response::new(Description { kind: config.kind, shard: config.shard, prefix, cluster }.to_wire()))
    }
}
