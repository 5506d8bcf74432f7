//! The calls on one key, of either kind of table.

use std::{future::poll_fn, sync::Arc, time::Instant};

use bytes::Bytes;
use h2::RecvStream;
use kafkatable::{Method, NAME_MAX_BYTES, Op, Request, VALUE_MAX_BYTES, Value, grpc};
use tokio::sync::oneshot;
use tonic::Status as Failure;

use super::{
    account::{Account, Charge, Outgoing, SMALL_BYTES},
    await_recovery, excuse,
    request::{keep, read},
    response::{self, Respond},
};
use crate::{
    Config,
    calls::Ticket,
    limits::Limit,
    shared::{Shared, Status},
    table::Answer,
};

/// Room for a key, a value and a client id past their limits, so that those get a message that names them.
pub const CALL_MAX_BYTES: usize = 1 << 20;

enum Admission<'a> {
    Known(Answer),
    Waiting(Waiting<'a>, oneshot::Receiver<Answer>),
    Closed(Status),
    Overloaded,
    TooLong { limit_bytes: usize },
}

/// Frees the call's place if its client goes away.
struct Waiting<'a> {
    shared: &'a Shared,
    ticket: Option<Ticket>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.shared.core.lock().calls.cancel(ticket);
        }
    }
}

/// Serves one call, unless its client cancels it first.
pub async fn serve(shared: &Shared, method: Method, body: RecvStream, mut respond: Respond, charge: Charge) {
    let (metrics, arrived) = (&shared.metrics, Instant::now());
    let answer = tokio::select! {
        biased;
        answer = answer(shared, method, body, &charge.account, arrived) => answer,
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
    if shared.config.metrics.is_some() {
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

async fn answer(
    shared: &Shared,
    method: Method,
    body: RecvStream,
    account: &Arc<Account>,
    arrived: Instant,
) -> Result<Answer, Failure> {
    let body = read(body, CALL_MAX_BYTES, account).await?.ok_or_else(|| {
        Failure::invalid_argument(
            "the call is over 1 MiB; the limit for a key or a client id is 64 KiB, and for a value 512 KiB",
        )
    })?;
    let mut message = grpc::unframe(body).map_err(|(code, problem)| Failure::new(code, problem))?;
    let request = validate(&shared.config, method, &message)?;
    let mut admission = admit(shared, request, message.len(), arrived);
    if matches!(admission, Admission::Closed(Status::Recovering)) {
        message = keep(&message, account)?;
        Box::pin(await_recovery(shared)).await;
        let request = validate(&shared.config, method, &message)?;
        admission = admit(shared, request, message.len(), Instant::now());
    }
    match admission {
        Admission::Known(answer) => Ok(answer),
        Admission::Waiting(mut waiting, answer) => {
            // It shares its memory with all that was read with it.
            drop(message);
            let answer = answer.await;
            waiting.ticket = None;
            answer.map_err(|_| unavailable(*shared.status.borrow()))
        }
        Admission::Closed(status) => Err(unavailable(status)),
        Admission::Overloaded => {
            account.record(Limit::WaitingCalls);
            Err(Failure::resource_exhausted("too many calls are waiting; retry with the same xid"))
        }
        Admission::TooLong { limit_bytes } => Err(Failure::invalid_argument(format!(
            "the request has {} bytes, and the topic's max.message.bytes leaves room for {limit_bytes}",
            message.len()
        ))),
    }
}

fn unavailable(status: Status) -> Failure {
    Failure::unavailable(format!("{}; retry with the same xid", excuse(status)))
}

fn admit<'a>(shared: &'a Shared, request: Request<'_>, bytes: usize, arrived: Instant) -> Admission<'a> {
    let (reply, answer) = oneshot::channel();
    let mut core = shared.core.lock();
    if core.condition.status() != Status::Serving {
        return Admission::Closed(core.condition.status());
    }
    if let Some(answer) = core.table.answer(request) {
        shared.metrics.duplicate_calls.inc();
        return Admission::Known(answer);
    }
    // It would make every other call of its batch fail too.
    if bytes > core.record_max_bytes {
        return Admission::TooLong { limit_bytes: core.record_max_bytes };
    }
    let Some(ticket) = core.calls.add(request, arrived, reply) else { return Admission::Overloaded };
    if core.calls.has_just_filled_batch() {
        shared.batch_filled.notify_one();
    }
    Admission::Waiting(Waiting { shared, ticket: Some(ticket) }, answer)
}

fn validate<'a>(config: &Config, method: Method, message: &'a [u8]) -> Result<Request<'a>, Failure> {
    if method.kind() != config.kind {
        return Err(Failure::unimplemented(config.kind.refusal()));
    }
    let request =
        Request::from_message(method, message).map_err(|malformed| Failure::invalid_argument(malformed.to_string()))?;
    // Such calls would all count as one client, and all but the first be dropped as duplicates.
    if request.client.is_empty() {
        return Err(Failure::invalid_argument("a call needs an xid with a client id that is not empty"));
    }
    let value = if let Op::Set(value) = request.op { value } else { "" };
    let limits = [
        ("key", request.key.len(), NAME_MAX_BYTES),
        ("client id", request.client.len(), NAME_MAX_BYTES),
        ("value", value.len(), VALUE_MAX_BYTES),
    ];
    if let Some((what, bytes, limit)) = limits.into_iter().find(|&(_, bytes, limit)| bytes > limit) {
        let kib = limit >> 10;
        return Err(Failure::invalid_argument(format!(
            "the {what} has {bytes} bytes; the limit is {limit} ({kib} KiB)"
        )));
    }
    match config.shard.shards().of_key(request.key) {
        right if right == config.shard => Ok(request),
        right => Err(Failure::failed_precondition(format!(
            "the key belongs to shard {right}, and this replica holds shard {}",
            config.shard
        ))),
    }
}
