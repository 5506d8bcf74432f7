//! The framing of Kafka's network protocol, for the embedded broker and the harness's proxy.

use std::io;

use bytes::{Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

/// Kafka's own default limit on a request.
const FRAME_MAX_BYTES: usize = 100 << 20;

/// What the embedded broker logs when a client tries a consumer group. The harness looks for it.
pub const NO_GROUPS: &str =
    "a client uses consumer groups, which the embedded broker does not have; it needs Apache Kafka";

/// Reads one request or response, without its length. `buffer` keeps what was read beyond it, and grows only with
/// what arrives. `None` when the peer has closed the connection.
pub async fn read(stream: &mut (impl AsyncRead + Unpin), buffer: &mut BytesMut) -> io::Result<Option<Bytes>> {
    loop {
        if let Some(length) = buffer.first_chunk().map(|&prefix| u32::from_be_bytes(prefix) as usize) {
            if length > FRAME_MAX_BYTES {
                let reason = "this is not Kafka's protocol in plain text, or a frame is over 100 MiB";
                return Err(io::Error::new(io::ErrorKind::InvalidData, reason));
            }
            if buffer.len() >= 4 + length {
                return Ok(Some(buffer.split_to(4 + length).freeze().slice(4..)));
            }
        }
        if buffer.capacity() - buffer.len() < 4096 {
            buffer.reserve(buffer.len().max(64 << 10));
        }
        if stream.read_buf(buffer).await? == 0 {
            return Ok(None);
        }
    }
}

/// Frames what `write` appends.
pub fn build<E>(write: impl FnOnce(&mut BytesMut) -> Result<(), E>) -> Result<Bytes, E> {
    let mut frame = BytesMut::with_capacity(256);
    frame.extend_from_slice(&[0; 4]);
    write(&mut frame)?;
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    Ok(frame.freeze())
}
