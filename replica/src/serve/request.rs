//! Reads the body of a request, within limits of size, memory and time.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use bytes::Bytes;
use h2::RecvStream;
use kafkatable::grpc;
use tokio::time::timeout;
use tonic::Status as Failure;

use super::account::{Account, SMALL_BYTES};
use crate::limits::Limit;

/// How long a request may take to arrive.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The whole body, or `None` if it is over `limit_bytes`. A body that came in one frame shares its memory with all that
/// was read with it, so pass it to [`keep`] before any long wait.
#[inline]
pub async fn read(mut body: RecvStream, limit_bytes: usize, account: &Arc<Account>) -> Result<Option<Bytes>, Failure> {
    // Nearly every request has arrived whole with its headers, and needs neither a timer nor a copy.
    let first = match poll_fn(|context| Poll::Ready(body.poll_data(context))).await {
        Poll::Ready(Some(Ok(chunk))) => release(&mut body, chunk)?,
        Poll::Ready(Some(Err(error))) => return Err(broken(error)),
        Poll::Ready(None) | Poll::Pending => Bytes::new(),
    };
    if body.is_end_stream() && first.len() <= limit_bytes {
        return Ok(Some(first));
    }
    Box::pin(in_time(account, gather(first, body, limit_bytes, account))).await
}

async fn gather(
    first: Bytes,
    mut body: RecvStream,
    limit_bytes: usize,
    account: &Arc<Account>,
) -> Result<Option<Bytes>, Failure> {
    let (mut all, mut payload) = (Vec::from(&*first), account.payload(0));
    drop(first);
    loop {
        if all.len() > limit_bytes {
            return Ok(None);
        }
        // Room for the whole message is taken at its start. Otherwise many large ones could all be refused half way.
        let expected = grpc::frame_len(&all).unwrap_or(0).clamp(all.len(), limit_bytes);
        if payload.bytes() <= SMALL_BYTES && expected > SMALL_BYTES {
            account.check_room()?;
        }
        all.reserve(expected - all.len());
        payload.grow_to(all.capacity());
        match next_chunk(&mut body).await? {
            Some(chunk) => all.extend_from_slice(&chunk),
            None => return Ok(Some(payload.attach(all.into()))),
        }
    }
}

/// A copy of `message` that is on the connection's account.
pub fn keep(message: &[u8], account: &Arc<Account>) -> Result<Bytes, Failure> {
    if message.len() > SMALL_BYTES {
        account.check_room()?;
    }
    Ok(account.hold(Bytes::copy_from_slice(message)))
}

/// Fails if `reading` takes longer than a request may.
pub async fn in_time<T>(account: &Account, reading: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(TIME_LIMIT, reading).await.unwrap_or_else(|_| {
        account.record(Limit::RequestTime);
        Err(Failure::deadline_exceeded(format!("the request did not arrive within {TIME_LIMIT:?}")))
    })
}

pub async fn next_chunk(body: &mut RecvStream) -> Result<Option<Bytes>, Failure> {
    body.data().await.map(|chunk| release(body, chunk.map_err(broken)?)).transpose()
}

/// Lets the client send as much again.
#[inline]
fn release(body: &mut RecvStream, chunk: Bytes) -> Result<Bytes, Failure> {
    body.flow_control().release_capacity(chunk.len()).map(|()| chunk).map_err(broken)
}

#[cold]
fn broken(error: h2::Error) -> Failure {
    Failure::cancelled(error.to_string())
}
