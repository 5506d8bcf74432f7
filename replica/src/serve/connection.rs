//! One HTTP/2 connection. Calls on a key are served right here, on the connection's own task. `watch` and `scan` get a
//! task each, and every other call goes to tonic.

use std::{future::poll_fn, net::SocketAddr, pin::pin, sync::Arc, task::Poll};

use bytes::Bytes;
use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, FuturesUnordered},
};
use h2::{RecvStream, server::SendResponse};
use http_body_util::BodyExt;
use kafkatable::{Method, grpc};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tonic::{codegen::Service, service::Routes};

use super::{live, response, table};
use crate::shared::Shared;

/// Above what `calls` admits, so that an overloaded replica can still say so.
const STREAMS_MAX: u32 = 1 << 17;

/// Who is calling, for services that care.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

#[derive(Clone)]
pub struct Services {
    pub shared: Arc<Shared>,
    pub others: Routes,
    pub close: CancellationToken,
}

impl Services {
    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer) -> Result<(), h2::Error> {
        let mut connection = h2::server::Builder::new()
            .initial_connection_window_size(grpc::WINDOW_BYTES)
            .initial_window_size(table::CALL_MAX_BYTES as u32)
            .max_concurrent_streams(STREAMS_MAX)
            .max_header_list_size(16 << 10)
            .max_pending_accept_reset_streams(grpc::RESETS_MAX)
            .handshake(stream)
            .await?;
        let mut calls = FuturesUnordered::new();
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
                    let Some((request, respond)) = accepted.transpose()? else { return Poll::Ready(Ok(())) };
                    let path = request.uri().path();
                    if let Some(method) = Method::ALL.into_iter().find(|method| method.path() == path) {
                        calls.push(table::serve(&self.shared, method, request.into_body(), respond));
                        continue;
                    }
                    match path {
                        "/kafkaTable.KafkaTableLive/watch" => {
                            tokio::spawn(live::watch(Arc::clone(&self.shared), request.into_body(), respond));
                        }
                        "/kafkaTable.KafkaTableLive/scan" => {
                            tokio::spawn(live::scan(Arc::clone(&self.shared), request.into_body(), respond));
                        }
                        _ => _ = tokio::spawn(delegate(self.others.clone(), peer, request, respond)),
                    }
                }
                if calls.len() == before {
                    return Poll::Pending;
                }
            }
        })
        .await
    }
}

/// Carries a call to tonic and its response back, until the client cancels it.
async fn delegate(
    mut routes: Routes,
    peer: Peer,
    request: http::Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) -> Result<(), h2::Error> {
    let mut request = request.map(|mut body| {
        let mut window = body.flow_control().clone();
        let chunks = stream::poll_fn(move |context| body.poll_data(context));
        axum::body::Body::from_stream(chunks.inspect_ok(move |chunk| _ = window.release_capacity(chunk.len())))
    });
    request.extensions_mut().insert(peer);
    let (head, mut body) = tokio::select! {
        Ok(response) = routes.call(request) => response.into_parts(),
        reset = poll_fn(|context| respond.poll_reset(context)) => return reset.map(drop),
    };
    let is_failure = head.headers.contains_key(&grpc::STATUS);
    let mut stream = respond.send_response(http::Response::from_parts(head, ()), is_failure)?;
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            reset = poll_fn(|context| stream.poll_reset(context)) => return reset.map(drop),
        };
        let Some(Ok(frame)) = frame else { return Ok(()) };
        let data = match frame.into_data() {
            Ok(data) => data,
            Err(frame) => return stream.send_trailers(frame.into_trailers().unwrap_or_default()),
        };
        response::send_paced(&mut stream, data).await?;
    }
}
