//! The gRPC server: the table's services, health and reflection.

mod account;
mod connection;
mod debug;
mod delegate;
mod health;
mod info;
mod listener;
mod live;
mod metrics_page;
mod metrics_port;
mod request;
mod response;
mod table;
mod tls;

use std::sync::Arc;

use connection::Services;
use delegate::{Delegate, MESSAGE_MAX_BYTES};
use health::follow_health;
use kafkatable::wire::{
    self, kafka_table_debug_server::KafkaTableDebugServer, kafka_table_info_server::KafkaTableInfoServer,
};
use listener::Listener;
pub use metrics_port::serve_metrics;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use crate::{Error, live::expire_old_views, shared::Shared};

/// Serves until `close` is cancelled and its connections have ended. The `exit` call cancels `stop`.
pub fn server(
    shared: &Arc<Shared>,
    listener: TcpListener,
    stop: &CancellationToken,
    close: CancellationToken,
) -> Result<impl Future<Output = ()> + use<>, Error> {
    let tls = shared
        .config
        .tls
        .as_ref()
        .map(|files| tls::acceptor(&files.certificate, &files.key, files.client_authorities.as_deref()))
        .transpose()?;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(wire::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    let debug = KafkaTableDebugServer::new(debug::Service::new(Arc::clone(shared), stop.clone()));
    let info = KafkaTableInfoServer::new(info::Service(Arc::clone(shared)));
    let reflection_v1 = reflection().build_v1().expect("our own descriptors");
    let reflection_v1alpha = reflection().build_v1alpha().expect("our own descriptors");
    let others = Routes::new(debug.max_decoding_message_size(MESSAGE_MAX_BYTES))
        .add_service(info.max_decoding_message_size(MESSAGE_MAX_BYTES))
        .add_service(health.max_decoding_message_size(MESSAGE_MAX_BYTES))
        .add_service(reflection_v1.max_decoding_message_size(MESSAGE_MAX_BYTES))
        .add_service(reflection_v1alpha.max_decoding_message_size(MESSAGE_MAX_BYTES))
        .prepare();
    let services = Services { shared: Arc::clone(shared), tls, others: Delegate::new(others), close: close.clone() };
    let mut listener = Listener::new(shared, listener, listener::connections_max());
    Ok(async move {
        follow_health(reporter, &services.shared).await;
        tokio::spawn(expire_old_views(Arc::clone(&services.shared)));
        let mut connections = JoinSet::new();
        while let Some(socket) = close.run_until_cancelled(listener.accept()).await {
            connections.spawn(services.clone().serve(socket));
            while connections.try_join_next().is_some() {}
        }
        while connections.join_next().await.is_some() {}
    })
}
