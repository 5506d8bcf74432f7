//! `debug` and `exit`.

use std::{net::SocketAddr, sync::Arc};

use kafkatable::wire::{
    ExitRequest, ExitResponse, KafkaTableDebugRequest, KafkaTableDebugResponse,
    kafka_table_debug_server::KafkaTableDebug,
};
use kafkatable_machine::{Freshness, Machine};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status as Failure};

use super::{
    delegate::Peer,
    health::{await_recovery, refuse},
};
use crate::shared::Shared;

pub struct Service {
    shared: Arc<Shared>,
    stop: CancellationToken,
    /// Each encoding takes a core, and as much memory as the table.
    encoders: Arc<Semaphore>,
}

impl Service {
    pub fn new(shared: Arc<Shared>, stop: CancellationToken) -> Self {
        Self { shared, stop, encoders: Arc::new(Semaphore::new(1)) }
    }
}

#[tonic::async_trait]
impl KafkaTableDebug for Service {
    async fn debug(&self, _: Request<KafkaTableDebugRequest>) -> Result<Response<KafkaTableDebugResponse>, Failure> {
        await_recovery(&self.shared).await;
        // Clients read their last counter from here, after an answer from another replica.
        self.shared.driver.await_fresh(Freshness::LogEnd).await.map_err(refuse)?;
        let permit = Arc::clone(&self.encoders).acquire_owned().await;
        let state = self.shared.driver.inspect(Machine::debug_state);
        let encoded = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            state.encode()
        });
        let snapshot = encoded.await.map_err(|error| Failure::internal(error.to_string()))?.into();
        Ok(Response::new(KafkaTableDebugResponse { snapshot }))
    }

    async fn exit(&self, call: Request<ExitRequest>) -> Result<Response<ExitResponse>, Failure> {
        if !self.shared.config.allow_remote_exit && !is_local(call.extensions().get::<Peer>().map(|peer| peer.0)) {
            return Err(Failure::permission_denied(
                "exit works from loopback only, unless --allow-remote-exit is given",
            ));
        }
        tracing::info!("stopping, as exit was called");
        self.stop.cancel();
        Ok(Response::new(ExitResponse {}))
    }
}

fn is_local(peer: Option<SocketAddr>) -> bool {
    peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_loopback_peer_is_local() {
        let peers = ["127.0.0.1:1", "[::ffff:127.0.0.1]:1", "192.0.2.1:1", "unknown"];
        assert_eq!(peers.map(|peer| is_local(peer.parse().ok())), [true, true, false, false]);
    }
}
