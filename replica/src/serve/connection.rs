//! One HTTP/2 connection. Calls on a key are served right here, on the connection's own task. `watch` and `scan` get a
//! task each, and every other call goes to tonic.

use std::{future::poll_fn, pin::pin, sync::Arc, task::Poll, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use kafkatable::{Method, grpc};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout_at},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::{
    account::{Account, Outgoing},
    delegate::Delegate,
    listener::Socket,
    live, table,
};
use crate::{limits::Limit, shared::Shared};

/// Above what the machine admits, so that an overloaded replica can still say so.
const STREAMS_MAX: u32 = 1 << 17;
/// For the handshakes of TLS and HTTP/2 together.
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// How far a streamed response may run ahead of its socket.
const SEND_BUFFER_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Services {
    pub shared: Arc<Shared>,
    pub tls: Option<TlsAcceptor>,
    pub others: Delegate,
    pub close: CancellationToken,
}

impl Services {
    /// Serves a client until it leaves, or its account is closed.
    pub async fn serve(self, socket: Socket) {
        let (account, deadline) = (Arc::clone(&socket.account), Instant::now() + HANDSHAKE_LIMIT);
        let served = async {
            match &self.tls {
                Some(tls) => {
                    let stream = shake_hands(&account, deadline, tls.accept(socket)).await?;
                    self.serve_calls(stream, &account, deadline).await
                }
                None => self.serve_calls(socket, &account, deadline).await,
            }
        };
        account.closed.run_until_cancelled(served).await;
    }

    async fn serve_calls(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        account: &Arc<Account>,
        handshake_deadline: Instant,
    ) -> Option<()> {
        let handshake = h2::server::Builder::new()
            .initial_connection_window_size(grpc::WINDOW_BYTES)
            .initial_window_size(table::CALL_MAX_BYTES as u32)
            .max_concurrent_streams(STREAMS_MAX)
            .max_header_list_size(16 << 10)
            .max_pending_accept_reset_streams(grpc::RESETS_MAX)
            .max_send_buffer_size(SEND_BUFFER_BYTES)
            .handshake::<_, Outgoing>(stream);
        let mut connection = shake_hands(account, handshake_deadline, handshake).await?;
        let (mut calls, others) = (FuturesUnordered::new(), self.others.for_new_connection());
        let (mut closing, mut is_closing) = (pin!(self.close.cancelled()), false);
        poll_fn(|context| {
            if !is_closing && closing.as_mut().poll(context).is_ready() {
                is_closing = true;
                connection.graceful_shutdown();
            }
            // Answers come first, so that accepting, which also writes, sends them in the same turn.
            loop {
                while let Poll::Ready(Some(())) = calls.poll_next_unpin(context) {}
                let before = calls.len();
                while let Poll::Ready(accepted) = connection.poll_accept(context) {
                    let Some(Ok((request, respond))) = accepted else { return Poll::Ready(Some(())) };
                    let (path, charge) = (request.uri().path(), account.charge());
                    if let Some(method) = Method::ALL.into_iter().find(|method| method.path() == path) {
                        calls.push(table::serve(&self.shared, method, request.into_body(), respond, charge));
                        continue;
                    }
                    match path {
                        "/kafkaTable.KafkaTableLive/watch" => {
                            tokio::spawn(live::watch(Arc::clone(&self.shared), request.into_body(), respond, charge));
                        }
                        "/kafkaTable.KafkaTableLive/scan" => {
                            tokio::spawn(live::scan(Arc::clone(&self.shared), request.into_body(), respond, charge));
                        }
                        _ => others.spawn(request, respond, charge),
                    }
                }
                account.settle();
                if calls.len() == before {
                    return Poll::Pending;
                }
            }
        })
        .await
    }
}

async fn shake_hands<T, E>(
    account: &Account,
    deadline: Instant,
    handshake: impl Future<Output = Result<T, E>>,
) -> Option<T> {
    timeout_at(deadline, handshake).await.inspect_err(|_| account.record(Limit::HandshakeTime)).ok()?.ok()
}
