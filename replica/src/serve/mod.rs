//! The gRPC server: the table's services, health and reflection.

mod debug;
mod table;

use std::{fs, path::Path, sync::Arc, time::Duration};

use kafkatable::wire::{self, kafka_table_debug_server::KafkaTableDebugServer, kafka_table_server::KafkaTableServer};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming};
use tonic_health::{ServingStatus, server::HealthReporter};

use crate::{
    Error, ServerTls,
    shared::{Shared, Status},
};

/// h2 closes a connection whose unread small frames exceed half of its window.
const WINDOW_BYTES: u32 = 16 << 20;
/// Room for a key and a client id just past their limits, so that those get a message that says so.
const CALL_MAX_BYTES: usize = 1 << 20;
/// A call that comes during start-up waits this long for it to end.
const START_WAIT: Duration = Duration::from_secs(3);

/// Serves until `close` is cancelled. The `exit` call cancels `stop`.
pub fn server(
    shared: &Arc<Shared>,
    listener: TcpListener,
    stop: &CancellationToken,
    close: CancellationToken,
) -> Result<impl Future<Output = Result<(), tonic::transport::Error>> + use<>, Error> {
    let mut server = Server::builder()
        .initial_connection_window_size(WINDOW_BYTES)
        // Many calls that time out together are reset together, and the default of 20 would close the connection.
        .http2_max_pending_accept_reset_streams(Some(1 << 16));
    if let Some(tls) = &shared.config.tls {
        server = server.tls_config(tls_config(tls)?).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Error::Serve(format!("the TLS certificate, key or authority cannot be used: {cause}"))
        })?;
    }
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(wire::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let (reporter, health) = tonic_health::server::health_reporter();
    let router = server
        .add_service(
            KafkaTableServer::new(table::Service(Arc::clone(shared))).max_decoding_message_size(CALL_MAX_BYTES),
        )
        .add_service(KafkaTableDebugServer::new(debug::Service::new(Arc::clone(shared), stop.clone())))
        .add_service(health)
        .add_service(reflection().build_v1().expect("our own descriptors"))
        .add_service(reflection().build_v1alpha().expect("our own descriptors"));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(Duration::from_secs(60)));
    let mut status = shared.status.subscribe();
    Ok(async move {
        // The reporter starts out as serving.
        report_health(&reporter, Status::Recovering).await;
        tokio::spawn(async move {
            while status.changed().await.is_ok() {
                let now = *status.borrow_and_update();
                report_health(&reporter, now).await;
            }
        });
        router.serve_with_incoming_shutdown(incoming, close.cancelled_owned()).await
    })
}

async fn report_health(reporter: &HealthReporter, status: Status) {
    let health = if status == Status::Serving { ServingStatus::Serving } else { ServingStatus::NotServing };
    for service in ["", wire::kafka_table_server::SERVICE_NAME] {
        reporter.set_service_status(service, health).await;
    }
}

fn tls_config(tls: &ServerTls) -> Result<ServerTlsConfig, Error> {
    let read = |path: &Path| fs::read(path).map_err(|error| Error::Serve(format!("{}: {error}", path.display())));
    let config = ServerTlsConfig::new().identity(Identity::from_pem(read(&tls.certificate)?, read(&tls.key)?));
    Ok(match &tls.client_authorities {
        Some(path) => config.client_ca_root(Certificate::from_pem(read(path)?)),
        None => config,
    })
}

/// Waits a little for a recovery to end, since a client takes an open port for a ready replica.
async fn await_recovery(shared: &Shared) {
    let mut status = shared.status.subscribe();
    _ = tokio::time::timeout(START_WAIT, status.wait_for(|&status| status != Status::Recovering)).await;
}

fn unavailable(status: Status) -> tonic::Status {
    tonic::Status::unavailable(match status {
        Status::Recovering => "the replica is recovering its state",
        Status::KafkaAway => "the replica cannot reach Kafka; retry with the same xid",
        Status::Stopping => "the replica is stopping; retry with the same xid",
        Status::Serving => "the outcome is unknown; retry with the same xid",
    })
}
