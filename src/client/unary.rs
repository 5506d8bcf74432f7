//! A unary gRPC call on the `h2` crate, which costs half the CPU of one through tonic's `Channel`.

use bytes::{Buf, Bytes};
use h2::client::SendRequest;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Uri, header};

use super::{Code, Failure};

/// A compression flag and a length.
const PREFIX_BYTES: usize = 5;
static GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");

/// Frames the message of `length` bytes that `write` appends.
pub fn frame(length: usize, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
    frame.push(0);
    frame.extend_from_slice(&(length as u32).to_be_bytes());
    write(&mut frame);
    frame.into()
}

/// Sends one framed message and returns the encoded response.
pub async fn call(mut sender: SendRequest<Bytes>, method: Uri, frame: Bytes) -> Result<Bytes, Failure> {
    let mut request = http::Request::new(());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = method;
    request.headers_mut().insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") });
    request.headers_mut().insert(header::TE, const { HeaderValue::from_static("trailers") });
    let (response, mut stream) = sender.send_request(request, false)?;
    stream.send_data(frame, true)?;

    let (head, mut body) = response.await?.into_parts();
    if body.is_end_stream() {
        status(&head.headers)?;
    }
    let mut message = Bytes::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        message = if message.is_empty() {
            chunk
        } else {
            let mut joined = Vec::from(message);
            joined.extend_from_slice(&chunk);
            joined.into()
        };
    }
    status(&body.trailers().await?.unwrap_or_default())?;
    match (message.try_get_u8(), message.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == message.len() => Ok(message),
        _ => Err(Failure::new(Code::Internal, "the response is not one uncompressed gRPC message")),
    }
}

fn status(headers: &HeaderMap) -> Result<(), Failure> {
    match headers.get(&GRPC_STATUS).map(|code| Code::from_bytes(code.as_bytes())) {
        Some(Code::Ok) => Ok(()),
        Some(code) => {
            let message = headers.get("grpc-message").map_or(&[][..], HeaderValue::as_bytes);
            Err(Failure::new(code, percent_encoding::percent_decode(message).decode_utf8_lossy()))
        }
        None => Err(Failure::new(Code::Unknown, "the response has no gRPC status")),
    }
}

impl From<h2::Error> for Failure {
    fn from(error: h2::Error) -> Self {
        Self::new(Code::Unavailable, error)
    }
}
