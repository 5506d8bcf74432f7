//! The messages of a streamed gRPC response.

use bytes::{Bytes, BytesMut};
use h2::{RecvStream, client::ResponseFuture};

use super::{Code, Failure, call};
use crate::grpc;

/// Far above any page, and low enough that a wrong length cannot take all memory.
const MESSAGE_MAX_BYTES: usize = 64 << 20;

/// Dropping it cancels the call.
pub struct Messages {
    response: ResponseFuture,
    body: Option<RecvStream>,
    unread: BytesMut,
}

impl Messages {
    pub(super) fn new(response: ResponseFuture) -> Self {
        Self { response, body: None, unread: BytesMut::new() }
    }

    /// `None` once the call has ended well. Nothing is lost if this future is dropped.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        let body = match &mut self.body {
            Some(body) => body,
            none => none.insert(call::body((&mut self.response).await?)?),
        };
        loop {
            if let Some(message) = take_message(&mut self.unread)? {
                return Ok(Some(message));
            }
            let Some(chunk) = body.data().await.transpose()? else {
                return call::status(&body.trailers().await?.unwrap_or_default()).map(|()| None);
            };
            body.flow_control().release_capacity(chunk.len())?;
            self.unread.extend_from_slice(&chunk);
        }
    }
}

fn take_message(unread: &mut BytesMut) -> Result<Option<Bytes>, Failure> {
    let Some(&[_, length @ ..]) = unread.first_chunk::<{ grpc::PREFIX_BYTES }>() else { return Ok(None) };
    let length = u32::from_be_bytes(length) as usize;
    if length > MESSAGE_MAX_BYTES {
        return Err(Failure::new(Code::Internal, format_args!("a message claims to have {length} bytes")));
    }
    if unread.len() < grpc::PREFIX_BYTES + length {
        return Ok(None);
    }
    let message = grpc::unframe(unread.split_to(grpc::PREFIX_BYTES + length).freeze());
    message.map(Some).map_err(|(_, problem)| Failure::new(Code::Internal, problem))
}
