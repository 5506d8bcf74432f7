//! One unary gRPC call, and the steps that a streamed one shares with it.

use bytes::Bytes;
use h2::{
    RecvStream,
    client::{ResponseFuture, SendRequest},
};
use http::{HeaderMap, HeaderValue, Method, Uri, header};

use super::{Code, Failure};
use crate::grpc;

/// Sends one framed message and returns the encoded response.
pub async fn unary(sender: SendRequest<Bytes>, method: &Uri, frame: Bytes) -> Result<Bytes, Failure> {
    let mut body = {
        let response = start(sender, method, frame)?;
        body(response.await?)?
    };
    let message = grpc::read_body(&mut body, u32::MAX as usize).await?.unwrap_or_default();
    status(&body.trailers().await?.unwrap_or_default())?;
    grpc::unframe(message).map_err(|(_, problem)| Failure::new(Code::Internal, problem))
}

#[inline]
pub fn start(mut sender: SendRequest<Bytes>, method: &Uri, frame: Bytes) -> Result<ResponseFuture, Failure> {
    let mut request = http::Request::new(());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = method.clone();
    request.headers_mut().insert(header::CONTENT_TYPE, grpc::CONTENT_TYPE.clone());
    request.headers_mut().insert(header::TE, const { HeaderValue::from_static("trailers") });
    let (response, mut stream) = sender.send_request(request, false)?;
    stream.send_data(frame, true)?;
    Ok(response)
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
