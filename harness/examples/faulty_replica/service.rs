//! The gRPC server, and the services that answer with one message.

use std::{net::Ipv4Addr, process, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use kafkatable::{
    Kind,
    wire::{
        DescribeRequest, DescribeResponse, ExitRequest, ExitResponse, GetRequest, GetResponse, IncRequest, IncResponse,
        KafkaTableDebugRequest, KafkaTableDebugResponse, LookupRequest, LookupResponse, RemoveRequest, SetRequest,
        TableKind, WriteResponse,
        kafka_table_debug_server::{KafkaTableDebug, KafkaTableDebugServer},
        kafka_table_info_server::{KafkaTableInfo, KafkaTableInfoServer},
        kafka_table_live_server::KafkaTableLiveServer,
        kafka_table_server::{KafkaTable, KafkaTableServer},
        kafka_table_strings_server::{KafkaTableStrings, KafkaTableStringsServer},
        published_item::Item as CounterCall,
        string_item::Item as StringCall,
    },
};
use prost::Message;
use tonic::{Request, Response, Status, transport::Server};

use crate::{bug::Bug, live::Live, replica::Replica};

/// Time for the answer to `exit` to leave.
const EXIT_DELAY: Duration = Duration::from_millis(50);

pub async fn serve(replica: Arc<Replica>, live: Live) -> Result<()> {
    let (port, kind) = (replica.config.port, replica.config.table);
    let service = || Service(Arc::clone(&replica));
    Server::builder()
        // After a pause, many calls are cancelled before they are read. By default, 20 close the connection.
        .http2_max_pending_accept_reset_streams(Some(100_000))
        .add_optional_service((kind == Kind::Counters).then(|| KafkaTableServer::new(service())))
        .add_optional_service((kind == Kind::Strings).then(|| KafkaTableStringsServer::new(service())))
        .add_service(KafkaTableInfoServer::new(service()))
        .add_service(KafkaTableDebugServer::new(service()))
        .add_service(KafkaTableLiveServer::new(live))
        .serve((Ipv4Addr::LOCALHOST, port).into())
        .await
        .with_context(|| format!("cannot serve on port {port}"))
}

struct Service(Arc<Replica>);

#[tonic::async_trait]
impl KafkaTable for Service {
    async fn inc(&self, request: Request<IncRequest>) -> Result<Response<IncResponse>, Status> {
        self.0.call(CounterCall::Inc(request.into_inner()).into()).await?;
        Ok(Response::new(IncResponse::default()))
    }

    async fn get(&self, request: Request<GetRequest>) -> Result<Response<GetResponse>, Status> {
        let value = self.0.call(CounterCall::Get(request.into_inner()).into()).await?;
        let offset = (value.is_none() && self.0.has(Bug::ClaimsOldOffset)).then_some(-1);
        Ok(Response::new(GetResponse { value: value.and_then(|value| value.count()).unwrap_or(0), offset }))
    }
}

#[tonic::async_trait]
impl KafkaTableStrings for Service {
    async fn set(&self, request: Request<SetRequest>) -> Result<Response<WriteResponse>, Status> {
        self.0.call(StringCall::Set(request.into_inner()).into()).await?;
        Ok(Response::new(WriteResponse::default()))
    }

    async fn lookup(&self, request: Request<LookupRequest>) -> Result<Response<LookupResponse>, Status> {
        let value = self.0.call(StringCall::Lookup(request.into_inner()).into()).await?;
        let text = value.and_then(|value| value.text());
        let is_found = match &text {
            Some(text) if text.is_empty() => !self.0.has(Bug::EmptyIsMissing),
            Some(_) => true,
            None => self.0.has(Bug::MissingIsEmpty),
        };
        Ok(Response::new(LookupResponse { is_found, value: text.unwrap_or_default(), offset: None }))
    }

    async fn remove(&self, request: Request<RemoveRequest>) -> Result<Response<WriteResponse>, Status> {
        self.0.call(StringCall::Remove(request.into_inner()).into()).await?;
        Ok(Response::new(WriteResponse::default()))
    }
}

#[tonic::async_trait]
impl KafkaTableInfo for Service {
    async fn describe(&self, _: Request<DescribeRequest>) -> Result<Response<DescribeResponse>, Status> {
        let config = &self.0.config;
        let table = if config.table == Kind::Strings { TableKind::Strings } else { TableKind::Counters };
        Ok(Response::new(DescribeResponse {
            table: table.into(),
            shard: config.shard.number() as u32,
            shards: config.shard.shards().count() as u32,
            prefix: config.prefix.clone(),
            cluster: String::new(),
        }))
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
