//! Carries the rarer calls to tonic and their responses back: `debug`, `exit`, `describe`, health and reflection.

use std::{future::poll_fn, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use h2::{RecvStream, SendStream};
use http::{HeaderMap, request::Parts};
use http_body_util::BodyExt;
use tokio::{
    io::{AsyncWriteExt, DuplexStream},
    sync::{Mutex, Semaphore},
};
use tokio_util::io::ReaderStream;
use tonic::{Status as Failure, codegen::Service, service::Routes};

use super::{
    account::{Account, Charge, Outgoing, Payload},
    request,
    response::{self, Respond},
};

/// The longest message of a request.
pub const MESSAGE_MAX_BYTES: usize = 16 << 10;
/// The most that a client may send in one call. Only reflection takes more than one message.
const REQUESTS_MAX_BYTES: usize = 256 << 10;
/// About what tonic's buffers take for one call, and for one of reflection.
const BUFFER_BYTES: usize = 16 << 10;
const REFLECTION_BUFFER_BYTES: usize = 64 << 10;

const DEBUG_PATH: &str = "/kafkaTable.KafkaTableDebug/debug";
/// Each `debug` call holds a copy of the table until its client has read it, so only this many run at once.
const DEBUG_CALLS_MAX: usize = 4;
/// A copy of up to this size counts as payload instead, and makes no other call wait.
const DEBUG_SMALL_BYTES: usize = 1 << 20;
/// A `debug` call ends unless its client keeps taking this much in time.
const DEBUG_STEP_BYTES: usize = 256 << 10;

/// Who is calling, for services that care.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Clones serve the same connection.
#[derive(Clone)]
pub struct Delegate {
    routes: Routes,
    debug_places: Arc<Semaphore>,
    /// One connection's `debug` calls take turns, so that it cannot fill all the places.
    debug_turn: Arc<Mutex<()>>,
}

impl Delegate {
    pub fn new(routes: Routes) -> Self {
        Self { routes, debug_places: Arc::new(Semaphore::new(DEBUG_CALLS_MAX)), debug_turn: Arc::default() }
    }

    pub fn for_new_connection(&self) -> Self {
        Self { debug_turn: Arc::default(), ..self.clone() }
    }

    /// Starts a task that serves the call until its client cancels it.
    pub fn spawn(&self, request: http::Request<RecvStream>, mut respond: Respond, charge: Charge) {
        if let Err(failure) = charge.account.check_room() {
            return response::fail(&mut respond, failure);
        }
        let (mut head, body) = request.into_parts();
        // The call may last long, and its other headers may be large.
        let encoding = head.headers.get_all("grpc-encoding").iter().next().cloned();
        head.headers =
            HeaderMap::from_iter(encoding.map(|value| (http::HeaderName::from_static("grpc-encoding"), value)));
        head.extensions.insert(Peer(charge.account.peer));
        let is_reflection = head.uri.path().starts_with("/grpc.reflection.");
        let payload = charge.account.payload(if is_reflection { REFLECTION_BUFFER_BYTES } else { BUFFER_BYTES });
        let this = self.clone();
        tokio::spawn(async move {
            let (account, mut payload) = (&charge.account, payload);
            let (writer, reader) = tokio::io::duplex(REQUESTS_MAX_BYTES);
            let copied = copy_request(body, writer, &mut payload);
            // A client of reflection keeps its request open while it reads the answers.
            let received = async { if is_reflection { copied.await } else { request::in_time(account, copied).await } };
            let mut stream = None;
            let failure = tokio::select! {
                biased;
                Err(failure) = received => Some(failure),
                served = this.serve(head, reader, &mut respond, &mut stream, account) => served.err(),
            };
            // Dropping a stream whose response has begun resets it.
            if let (Some(failure), None) = (failure, stream) {
                response::fail(&mut respond, failure);
            }
        });
    }

    async fn serve(
        mut self,
        head: Parts,
        body: DuplexStream,
        respond: &mut Respond,
        stream: &mut Option<SendStream<Outgoing>>,
        account: &Arc<Account>,
    ) -> Result<(), Failure> {
        let is_debug = head.uri.path() == DEBUG_PATH;
        let request = http::Request::from_parts(head, axum::body::Body::from_stream(ReaderStream::new(body)));
        let called = async {
            let turn = if is_debug { Some(self.debug_turn.lock().await) } else { None };
            let place = if is_debug { self.debug_places.acquire().await.ok() } else { None };
            let Ok(response) = self.routes.call(request).await;
            (response.into_parts(), turn, place)
        };
        let ((head, mut body), _turn, mut place) = tokio::select! {
            called = called => called,
            _ = poll_fn(|context| respond.poll_reset(context)) => return Ok(()),
        };
        let is_failure = head.headers.contains_key(&kafkatable::grpc::STATUS);
        let begun = respond.send_response(http::Response::from_parts(head, ()), is_failure);
        let stream = stream.insert(begun.map_err(|_| response::client_left())?);
        loop {
            let frame = tokio::select! {
                frame = body.frame() => frame,
                _ = poll_fn(|context| stream.poll_reset(context)) => return Ok(()),
            };
            let Some(Ok(frame)) = frame else { return Ok(()) };
            let data: Bytes = match frame.into_data() {
                Ok(data) => data,
                Err(frame) => {
                    _ = stream.send_trailers(frame.into_trailers().unwrap_or_default());
                    return Ok(());
                }
            };
            if !is_debug {
                response::send_paced(stream, &data, account).await?;
                continue;
            }
            let _payload = place.take_if(|_| data.len() <= DEBUG_SMALL_BYTES).map(|_| account.payload(data.len()));
            for step in data.chunks(DEBUG_STEP_BYTES) {
                response::in_time(account, response::send_paced(stream, step, account)).await?;
            }
        }
    }
}

/// Takes in all that the client sends, whether or not tonic reads it, since h2 would otherwise keep it uncounted.
async fn copy_request(mut body: RecvStream, mut to: DuplexStream, payload: &mut Payload) -> Result<(), Failure> {
    let (buffer_bytes, mut bytes) = (payload.bytes(), 0);
    while let Some(chunk) = request::next_chunk(&mut body).await? {
        bytes += chunk.len();
        if bytes > REQUESTS_MAX_BYTES {
            return Err(Failure::resource_exhausted("the requests of this call are over 256 KiB"));
        }
        payload.grow_to(buffer_bytes + bytes);
        // The pipe has room for all of it, and fails only once tonic has read as much as it wants.
        _ = to.write_all(&chunk).await;
    }
    Ok(())
}
