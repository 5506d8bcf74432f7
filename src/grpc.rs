//! gRPC's framing of one message on the `h2` crate, for the client and for the replica's hot calls. That costs
//! half the CPU of going through tonic.

use bytes::Bytes;
use h2::RecvStream;
use http::{HeaderName, HeaderValue};
use kafkatable_protocol::StatusCode;
pub use kafkatable_protocol::frame::{frame, frame_len, frame_of};
use tonic::Code;

/// h2 closes a connection whose unread small frames exceed half of its window.
pub const WINDOW_BYTES: u32 = 16 << 20;
/// Thousands of calls may time out together, and h2's usual limits on resets would then close the connection.
pub const RESETS_MAX: usize = 1 << 16;

pub static STATUS: HeaderName = HeaderName::from_static("grpc-status");
pub static CONTENT_TYPE: HeaderValue = HeaderValue::from_static("application/grpc");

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
pub fn unframe(body: Bytes) -> Result<Bytes, (Code, &'static str)> {
    kafkatable_protocol::frame::unframe(body).map_err(|(status, problem)| (code(status), problem))
}

/// The same code as tonic has it.
#[inline]
pub fn code(status: StatusCode) -> Code {
    Code::from_i32(status as i32)
}
