//! The calls on one key, of either kind of table.

use std::{future::poll_fn, sync::Arc, time::Instant};

use bytes::Bytes;
use h2::RecvStream;
use kafkatable::{Method, Request, Value, grpc};
use kafkatable_machine::{Answer, Refusal, Status};
use tonic::Status as Failure;

use super::{
    account::{Account, Charge, Outgoing, SMALL_BYTES},
    health::{await_recovery, refuse},
    request::{keep, read},
    response::{self, Respond},
};
use crate::{limits::Limit, shared::Shared};

/// Room for a key, a value and a client id past their limits, so that those get a message that names them.
pub const CALL_MAX_BYTES: usize = 1 << 20;

/// Serves one call, unless its client cancels it first.
pub async fn serve(shared: &Shared, method: Method, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (metrics, arrived) = (&shared.metrics, shared.config.metrics.map(|_| Instant::now()));
    let answer = tokio::select! {
        biased;
        answer = answer(shared, method, body, &charge.account) => answer,
        _ = poll_fn(|context| respond.poll_reset(context)) => return,
    };
    // A client that has gone needs no answer.
    _ = match answer.and_then(|answer| encode(&answer, method, &charge.account)) {
        Ok(frame) => send(&mut respond, Outgoing::new(frame, charge)),
        Err(failure) => {
            metrics.failed_calls.inc();
            return response::fail(&mut respond, failure);
        }
    };
    if let Some(arrived) = arrived {
        metrics.latencies[method as usize].0.observe(arrived.elapsed().as_secs_f64());
    }
}

/// Only the answer to a lookup can be large, and a lookup can be repeated.
#[inline]
fn encode(answer: &Answer, method: Method, account: &Account) -> Result<Bytes, Failure> {
    if matches!(&answer.value, Some(Value::Text(text)) if text.as_ref().len() > SMALL_BYTES) {
        account.check_room()?;
    }
    Ok(answer.to_frame(method))
}

fn send(respond: &mut Respond, frame: Outgoing) -> Result<(), h2::Error> {
    let mut stream = response::begin(respond)?;
    stream.send_data(frame, false)?;
    response::end(&mut stream)
}

async fn answer(shared: &Shared, method: Method, body: RecvStream, account: &Arc<Account>) -> Result<Answer, Failure> {
    let body = read(body, CALL_MAX_BYTES, account).await?.ok_or_else(|| {
        Failure::invalid_argument(
            "the call is over 1 MiB; the limit for a key or a client id is 64 KiB, and for a value 512 KiB",
        )
    })?;
    let mut message = grpc::unframe(body).map_err(|(code, problem)| Failure::new(code, problem))?;
    let mut pending = shared.driver.call(parse(method, &message)?);
    let mut at_once = pending.try_take();
    if matches!(at_once, Some(Err(Refusal::Unanswered(Status::Recovering)))) {
        message = keep(&message, account)?;
        Box::pin(await_recovery(shared)).await;
        (pending, at_once) = (shared.driver.call(parse(method, &message)?), None);
    }
    // It shares its memory with all that was read with it.
    drop(message);
    let reply = match at_once {
        Some(reply) => reply,
        None => pending.wait().await,
    };
    reply.map_err(|refusal| {
        if refusal == Refusal::Overloaded {
            account.record(Limit::WaitingCalls);
        }
        refuse(refusal)
    })
}

#[inline]
fn parse(method: Method, message: &[u8]) -> Result<Request<'_>, Failure> {
    Request::from_message(method, message).map_err(|malformed| Failure::invalid_argument(malformed.to_string()))
}
