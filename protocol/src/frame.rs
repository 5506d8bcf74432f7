//! gRPC's framing of one message.

use bytes::{Buf, Bytes};

use crate::StatusCode;

/// A compression flag and a length.
const PREFIX_BYTES: usize = 5;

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

/// The one message that a body holds.
#[inline]
pub fn unframe(mut body: Bytes) -> Result<Bytes, (StatusCode, &'static str)> {
    match (body.try_get_u8(), body.try_get_u32()) {
        (Ok(0), Ok(length)) if length as usize == body.len() => Ok(body),
        (Ok(1), _) => Err((StatusCode::Unimplemented, "compressed messages are not supported")),
        _ => Err((StatusCode::Internal, "the body is not one gRPC message")),
    }
}
