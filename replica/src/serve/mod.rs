//! The gRPC server: the table's services, health and reflection.

mod account;
mod connection;
mod debug;
mod delegate;
mod info;
mod listener;
mod live;
mod metrics_port;
mod request;
mod response;
mod table;
mod tls;

use std::{sync::Arc, time::Duration};

use connection::{Peer, Services};
use delegate::{Delegate, MESSAGE_MAX_BYTES};
use kafkatable::{
    Kind,
    wire::{self, kafka_table_debug_server::KafkaTableDebugServer, kafka_table_info_server::KafkaTableInfoServer},
};
use listener::Listener;
pub use metrics_port::serve_metrics;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    Error,
    live::expire_old_views,
    shared::{Shared, Status},
};

/// A call that comes during start-up waits this long for it to end.
const START_WAIT: Duration = Duration::from_secs(3);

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

async fn follow_health(reporter: HealthReporter, shared: &Shared) {
    let (mut status, kind) = (shared.status.subscribe(), shared.config.kind);
    // The reporter starts out as serving, so it is set before any call is taken.
    let first = *status.borrow_and_update();
    report_health(&reporter, kind, first).await;
    tokio::spawn(async move {
        while status.changed().await.is_ok() {
            let now = *status.borrow_and_update();
            report_health(&reporter, kind, now).await;
        }
    });
}

async fn report_health(reporter: &HealthReporter, kind: Kind, status: Status) {
    let health = if status == Status::Serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    let own = match kind {
        Kind::Counters => wire::kafka_table_server::SERVICE_NAME,
        Kind::Strings => wire::kafka_table_strings_server::SERVICE_NAME,
    };
    for service in ["", own, wire::kafka_table_live_server::SERVICE_NAME] {
        reporter.set_service_status(service, health).await;
    }
}

/// Waits a little for a recovery to end, since a client takes an open port for a ready replica.
async fn await_recovery(shared: &Shared) {
    let mut status = shared.status.subscribe();
    _ = tokio::time::timeout(START_WAIT, status.wait_for(|&status| status != Status::Recovering)).await;
}

fn unavailable(status: Status) -> tonic::Status {
    tonic::Status::unavailable(excuse(status))
}

fn excuse(status: Status) -> &'static str {
    match status {
        Status::Recovering => "the replica is recovering its state",
        Status::KafkaAway => "the replica cannot reach Kafka",
        Status::WritesFail => "the replica cannot write to Kafka",
        Status::Behind => "the replica is too far behind the log",
        Status::Stopping => "the replica is stopping",
        Status::Serving => "the outcome is unknown",
    }
}
