//! One gRPC call on a link.

use std::sync::Arc;

use bytes::Bytes;
use h2::{RecvStream, SendStream, client::ResponseFuture};
use http::{HeaderMap, HeaderValue, Method, Uri, header};

use super::link::{Link, Silence};
use crate::{
    client::{Code, Failure},
    grpc,
};

/// A call that waits for its response. Dropping it cancels the call.
pub struct Call {
    pub response: ResponseFuture,
    pub silence: Arc<Silence>,
}

/// A call that has a stream, and has yet to send its request.
pub struct Opened(Call, SendStream<Bytes>);

impl Call {
    /// If the link takes no more calls, nothing is sent, and the error tells which link that was.
    #[inline]
    pub fn open(Link { mut sender, silence }: Link, method: Uri) -> Result<Opened, Arc<Silence>> {
        let mut request = http::Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = method;
        request.headers_mut().insert(header::CONTENT_TYPE, grpc::CONTENT_TYPE.clone());
        request.headers_mut().insert(header::TE, const { HeaderValue::from_static("trailers") });
        match sender.send_request(request, false) {
            Ok((response, stream)) => Ok(Opened(Self { response, silence }, stream)),
            Err(_) => Err(silence),
        }
    }

    /// The one encoded message of a unary call's response.
    pub async fn message(self) -> Result<Bytes, Failure> {
        self.silence.begin();
        let response = self.response.await?;
        self.silence.end();
        let mut body = body(response)?;
        let message = grpc::read_body(&mut body, u32::MAX as usize).await?.unwrap_or_default();
        status(&body.trailers().await?.unwrap_or_default())?;
        grpc::unframe(message).map_err(|(_, problem)| Failure::new(Code::Internal, problem))
    }
}

impl Opened {
    /// Sends one framed message as the whole request.
    #[inline]
    pub fn send(mut self, frame: Bytes) -> Result<Call, Failure> {
        self.1.send_data(frame, true)?;
        Ok(self.0)
    }
}

#[inline]
pub fn body(response: http::Response<RecvStream>) -> Result<RecvStream, Failure> {
    // An error comes with no body, and with its status among the headers.
    if response.headers().contains_key(&grpc::STATUS) {
        status(response.headers())?;
    }
    Ok(response.into_body())
}

pub fn status(headers: &HeaderMap) -> Result<(), Failure> {
    match headers.get(&grpc::STATUS).map(|code| Code::from_bytes(code.as_bytes())) {
        Some(Code::Ok) => Ok(()),
        Some(code) => {
            let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
            Err(Failure::new(code, percent_encoding::percent_decode(message).decode_utf8_lossy()))
        }
        None => Err(Failure::new(Code::Unknown, "the response has no gRPC status")),
    }
}
