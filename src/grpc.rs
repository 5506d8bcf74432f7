//! gRPC's framing of one message on the `h2` crate, for the client and for the replica's hot calls. That costs
//! half the CPU of going through tonic.

use bytes::{Buf, Bytes};
use h2::RecvStream;
use http::{HeaderName, HeaderValue};
use tonic::Code;

/// A compression flag and a length.
const PREFIX_BYTES: usize = 5;

/// h2 closes a connection whose unread small frames exceed half of its window.
pub const WINDOW_BYTES: u32 = 16 << 20;
/// Thousands of calls may time out together, and h2's usual limits on resets would then close the connection.
pub const RESETS_MAX: usize = 1 << 16;

pub static STATUS: HeaderName = HeaderName::from_static("grpc-status");
pub static CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/grpc");

/// Frames the message of `length` bytes that `write` appends.
#[inline]
pub fn frame(length: usize, write: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
    frame.push(0);
    frame.extend_from_slice(&(length as u32).to_be_bytes());
    write(&mut frame);
    frame.into()
}

#[inline]
pub fn frame_of(message: &impl prost::Message) -> Bytes {
    frame(message.encoded_len(), |out| _ = message.encode(out))
}

/// How long the frame that `bytes` begins with says that it is, with its prefix.
#[inline]
pub fn frame_len(bytes: &[u8]) -> Option<usize> {
    let &[_, length @ ..] = bytes.first_chunk::<PREFIX_BYTES>()?;
    Some(PREFIX_BYTES.saturating_add(u32::from_be_bytes(length) as usize))
}

/// Reads a stream's data to its end. `None` if that is over `limit_bytes`.
#[inline]
pub async fn read_body(body: &mut RecvStream, limit_bytes: usize) -> Result<Option<Bytes>, h2::Error> {
    let mut all = Bytes::new();
    while let Some(chunk) = body.data().await.transpose()? {
        body.flow_control().release_capacity(chunk.len())?;
        if all.len() + chunk.len() > limit_bytes {
            return Ok(None);
        }
        if all.is_empty() {
            all = chunk;
        } else if !chunk.is_empty() {
            let mut joined = Vec::from(all);
            joined.extend_from_slice(&chunk);
            all = joined.into();
        }
    }
    Ok(Some(all))
}

/// The one message that a body holds.
#[inline]
pub fn unframe(mut body: Bytes) -> Result<Bytes, (Code, &'static str)> {
    match (body.try_get_u8(), body.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == body.len() => Ok(body),
        (Ok(1), _) => Err((Code::Unimplemented, "compressed messages are not supported")),
        _ => Err((Code::Internal, "the body is not one gRPC message")),
    }
}
