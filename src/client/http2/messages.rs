//! The messages of a streamed gRPC response.

use bytes::{Bytes, BytesMut};
use h2::RecvStream;

use super::call::{self, Call};
use crate::{
    client::{BoxFuture, Code, Failure, MessageStream},
    grpc,
};

/// Far above any page, and low enough that a wrong length cannot take all memory.
const MESSAGE_MAX_BYTES: usize = 64 << 20;

/// Dropping it cancels the call.
pub struct Messages {
    call: Call,
    body: Option<RecvStream>,
    unread: BytesMut,
}

impl Messages {
    pub fn new(call: Call) -> Self {
        Self { call, body: None, unread: BytesMut::new() }
    }

    async fn read(&mut self) -> Result<Option<Bytes>, Failure> {
        let body = match &mut self.body {
            Some(body) => body,
            none => {
                self.call.silence.begin();
                let response = (&mut self.call.response).await?;
                self.call.silence.end();
                none.insert(call::body(response)?)
            }
        };
        loop {
            if let Some(message) = take_message(&mut self.unread)? {
                return Ok(Some(message));
            }
            self.call.silence.begin();
            let chunk = body.data().await.transpose()?;
            self.call.silence.end();
            let Some(chunk) = chunk else {
                return call::status(&body.trailers().await?.unwrap_or_default()).map(|()| None);
            };
            body.flow_control().release_capacity(chunk.len())?;
            self.unread.extend_from_slice(&chunk);
        }
    }
}

impl MessageStream for Messages {
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Bytes>, Failure>> {
        Box::pin(self.read())
    }
}

fn take_message(unread: &mut BytesMut) -> Result<Option<Bytes>, Failure> {
    let Some(length) = grpc::frame_len(unread) else { return Ok(None) };
    if length > MESSAGE_MAX_BYTES {
        return Err(Failure::new(Code::Internal, format_args!("a message claims to have {length} bytes")));
    }
    if unread.len() < length {
        return Ok(None);
    }
    let message = grpc::unframe(unread.split_to(length).freeze());
    message.map(Some).map_err(|(_, problem)| Failure::new(Code::Internal, problem))
}
