//! `debug` and `exit`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use kafkatable::{
    snapshot::Header,
    wire::{
        ExitRequest, ExitResponse, KafkaTableDebugRequest, KafkaTableDebugResponse,
        kafka_table_debug_server::KafkaTableDebug,
    },
};
use tokio::{sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status as Failure};

use super::{Peer, await_recovery, unavailable};
use crate::{
    shared::{Shared, Status},
    table::Detail,
};

/// How long `debug` waits for this replica to apply what the log held when it arrived.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);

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
        // Clients read their last counter from here, after an answer from another replica. If Kafka cannot be asked,
        // the state as it stands is still the right one for its offset. It writes no barrier, so that the replicas of
        // a quiet table all show the same offset.
        if *self.shared.status.borrow() == Status::Serving
            && let Some(end) = self.shared.feed.log_end().await
        {
            _ = timeout(CATCH_UP_LIMIT, self.shared.await_offset(end - 1)).await;
        }
        let permit = Arc::clone(&self.encoders).acquire_owned().await;
        let (image, ordering_offset) = {
            let core = self.shared.core.lock();
            if !core.condition.caught_up {
                return Err(unavailable(core.condition.status()));
            }
            (core.table.freeze(), core.schedule.next_entry() - 1)
        };
        let header =
            Header { replica: self.shared.config.name.clone(), offset: image.offset, ordering_offset, seal: None };
        let encoded = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            image.encode(&header, Detail::Counters)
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
