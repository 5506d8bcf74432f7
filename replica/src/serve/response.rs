//! The steps of a gRPC response on `h2`.

use std::{future::poll_fn, sync::Arc, time::Duration};

use bytes::Bytes;
use h2::{SendStream, server::SendResponse};
use http::{HeaderMap, HeaderValue, header};
use kafkatable::grpc;
use tokio::time::timeout;

use super::account::{Account, Charge, Outgoing, Payload, SMALL_BYTES};
use crate::limits::Limit;

/// How long the client of a scan or of `debug` may take to read one more part.
const STALL_LIMIT: Duration = Duration::from_secs(30);

pub type Respond = SendResponse<Outgoing>;

#[inline]
pub fn begin(respond: &mut Respond) -> Result<SendStream<Outgoing>, h2::Error> {
    let mut response = http::Response::new(());
    response.headers_mut().insert(header::CONTENT_TYPE, grpc::CONTENT_TYPE.clone());
    respond.send_response(response, false)
}

/// Ends a call whose response has not begun. A client that has gone needs no answer.
pub fn fail(respond: &mut Respond, failure: tonic::Status) {
    _ = respond.send_response(failure.into_http(), true);
}

/// Sends only as fast as the client reads, so that a slow one holds back its own response and fills no queue. The parts
/// are copies, since a part that waits in h2's queue would otherwise keep all of `data` alive.
pub async fn send_paced(
    stream: &mut SendStream<Outgoing>,
    mut data: &[u8],
    account: &Arc<Account>,
) -> Result<(), tonic::Status> {
    while !data.is_empty() {
        stream.reserve_capacity(data.len());
        if stream.capacity() == 0 && !matches!(poll_fn(|context| stream.poll_capacity(context)).await, Some(Ok(_))) {
            account.abandon_message();
            return Err(client_left());
        }
        let part;
        (part, data) = data.split_at(stream.capacity().min(data.len()));
        let part = Outgoing::new(Bytes::copy_from_slice(part), account.charge());
        stream.send_data(part, false).map_err(|_| client_left())?;
    }
    Ok(())
}

/// Fails if the client takes too long to read what `sending` sends.
pub async fn in_time(
    account: &Account,
    sending: impl Future<Output = Result<(), tonic::Status>>,
) -> Result<(), tonic::Status> {
    timeout(STALL_LIMIT, sending).await.unwrap_or_else(|_| {
        account.record(Limit::ResponseTime);
        Err(tonic::Status::unavailable("the client stopped reading"))
    })
}

/// Ends the call with status OK.
#[inline]
pub fn end(stream: &mut SendStream<Outgoing>) -> Result<(), h2::Error> {
    stream.send_trailers(HeaderMap::from_iter([(grpc::STATUS.clone(), const { HeaderValue::from_static("0") })]))
}

/// A streamed response that notices when its client leaves.
pub struct Outlet {
    stream: SendStream<Outgoing>,
    charge: Charge,
    is_inside_message: bool,
}

impl Outlet {
    pub fn begin(respond: &mut Respond, charge: Charge) -> Result<Self, h2::Error> {
        Ok(Self { stream: begin(respond)?, charge, is_inside_message: false })
    }

    /// Counts a frame that is about to be sent as payload, unless it is small. Fails if the connection has no room.
    pub fn count(&self, frame: &[u8]) -> Result<Option<Payload>, tonic::Status> {
        let account = &self.charge.account;
        (frame.len() > SMALL_BYTES).then(|| account.check_room().map(|()| account.payload(frame.len()))).transpose()
    }

    /// As [`send`](Self::send), but it fails if the client has stopped reading.
    pub async fn send_in_time(&mut self, frame: Bytes) -> Result<(), tonic::Status> {
        in_time(&Arc::clone(&self.charge.account), self.send(frame)).await
    }

    pub async fn send(&mut self, frame: Bytes) -> Result<(), tonic::Status> {
        self.is_inside_message = true;
        send_paced(&mut self.stream, &frame, &self.charge.account).await?;
        self.is_inside_message = false;
        Ok(())
    }

    /// Waits for `event`, unless the client leaves first.
    pub async fn wait<T>(&mut self, event: impl Future<Output = T>) -> Result<T, tonic::Status> {
        tokio::select! {
            biased;
            happened = event => Ok(happened),
            _ = poll_fn(|context| self.stream.poll_reset(context)) => Err(client_left()),
        }
    }

    pub fn end(mut self, result: Result<(), tonic::Status>) -> Result<(), h2::Error> {
        let Err(failure) = result else { return end(&mut self.stream) };
        if self.is_inside_message {
            // A status cannot follow half a message. gRPC clients report this reason as UNAVAILABLE.
            self.stream.send_reset(h2::Reason::REFUSED_STREAM);
            return Ok(());
        }
        let mut trailers = HeaderMap::new();
        _ = failure.add_header(&mut trailers);
        self.stream.send_trailers(trailers)
    }
}

pub fn client_left() -> tonic::Status {
    tonic::Status::cancelled("the client has left")
}
