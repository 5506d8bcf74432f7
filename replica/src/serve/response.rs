//! The steps of a gRPC response on `h2`.

use std::future::poll_fn;

use bytes::Bytes;
use h2::{SendStream, server::SendResponse};
use http::{HeaderMap, HeaderValue, header};
use kafkatable::grpc;

#[inline]
pub fn begin(respond: &mut SendResponse<Bytes>) -> Result<SendStream<Bytes>, h2::Error> {
    let mut response = http::Response::new(());
    response.headers_mut().insert(header::CONTENT_TYPE, grpc::CONTENT_TYPE.clone());
    respond.send_response(response, false)
}

/// Sends only as fast as the client reads, so that a slow one holds back its own response and fills no queue.
pub async fn send_paced(stream: &mut SendStream<Bytes>, mut data: Bytes) -> Result<(), h2::Error> {
    while !data.is_empty() {
        stream.reserve_capacity(data.len());
        if stream.capacity() == 0 {
            poll_fn(|context| stream.poll_capacity(context)).await.ok_or(h2::Reason::CANCEL)??;
        }
        stream.send_data(data.split_to(stream.capacity().min(data.len())), false)?;
    }
    Ok(())
}

/// Ends the call with status OK.
#[inline]
pub fn end(stream: &mut SendStream<Bytes>) -> Result<(), h2::Error> {
    stream.send_trailers(HeaderMap::from_iter([(grpc::STATUS.clone(), const { HeaderValue::from_static("0") })]))
}

/// A streamed response that notices when its client leaves.
pub struct Outlet {
    stream: SendStream<Bytes>,
    is_inside_message: bool,
}

impl Outlet {
    pub fn begin(respond: &mut SendResponse<Bytes>) -> Result<Self, h2::Error> {
        Ok(Self { stream: begin(respond)?, is_inside_message: false })
    }

    pub async fn send(&mut self, frame: Bytes) -> Result<(), tonic::Status> {
        self.is_inside_message = true;
        send_paced(&mut self.stream, frame).await.map_err(|_| client_left())?;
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

fn client_left() -> tonic::Status {
    tonic::Status::cancelled("the client has left")
}
