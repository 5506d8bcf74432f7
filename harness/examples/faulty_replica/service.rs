//! The gRPC server, and the two services of the protocol.

use std::{net::Ipv4Addr, process, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use kafkatable::wire::{
    ExitRequest, ExitResponse, GetRequest, GetResponse, IncRequest, IncResponse, KafkaTableDebugRequest,
    KafkaTableDebugResponse,
    kafka_table_debug_server::{KafkaTableDebug, KafkaTableDebugServer},
    kafka_table_live_server::KafkaTableLiveServer,
    kafka_table_server::{KafkaTable, KafkaTableServer},
    published_item::Item,
};
use prost::Message;
use tonic::{Request, Response, Status, transport::Server};

use crate::{live::Live, replica::Replica};

/// Time for the answer to `exit` to leave.
const EXIT_DELAY: Duration = Duration::from_millis(50);

pub async fn serve(replica: Arc<Replica>, live: Live) -> Result<()> {
    let port = replica.config.port;
    Server::builder()
        // After a pause, many calls are cancelled before they are read. By default, 20 close the connection.
        .http2_max_pending_accept_reset_streams(Some(100_000))
        .add_service(KafkaTableServer::new(Service(Arc::clone(&replica))))
        .add_service(KafkaTableDebugServer::new(Service(replica)))
        .add_service(KafkaTableLiveServer::new(live))
        .serve((Ipv4Addr::LOCALHOST, port).into())
        .await
        .with_context(|| format!("cannot serve on port {port}"))
}

struct Service(Arc<Replica>);

#[tonic::async_trait]
impl KafkaTable for Service {
    async fn inc(&self, request: Request<IncRequest>) -> Result<Response<IncResponse>, Status> {
        self.0.call(Item::Inc(request.into_inner()).into()).await?;
        Ok(Response::new(IncResponse::default()))
    }

    async fn get(&self, request: Request<GetRequest>) -> Result<Response<GetResponse>, Status> {
        let value = self.0.call(Item::Get(request.into_inner()).into()).await?;
        Ok(Response::new(GetResponse { value, offset: None }))
    }
}

#[tonic::async_trait]
impl KafkaTableDebug for Service {
    async fn debug(&self, _: Request<KafkaTableDebugRequest>) -> Result<Response<KafkaTableDebugResponse>, Status> {
        let snapshot = self.0.snapshot_of(self.0.copy_state()).encode_to_vec().into();
        Ok(Response::new(KafkaTableDebugResponse { snapshot }))
    }

    async fn exit(&self, _: Request<ExitRequest>) -> Result<Response<ExitResponse>, Status> {
        tokio::spawn(async {
            tokio::time::sleep(EXIT_DELAY).await;
            process::exit(0)
        });
        Ok(Response::new(ExitResponse {}))
    }
}
