//! `inc` and `get`.

use std::{future::poll_fn, time::Instant};

use bytes::Bytes;
use h2::{RecvStream, server::SendResponse};
use kafkatable::{
    Answer, NAME_MAX_BYTES, Op, Request, grpc,
    wire::{GetResponse, IncResponse},
};
use prost::Message;
use tokio::sync::oneshot;
use tonic::Status as Failure;

use super::{await_recovery, response, unavailable};
use crate::{
    calls::Ticket,
    shared::{Shared, Status},
};

/// Room for a key and a client id well past their limits, so that those get a message that names them.
const CALL_MAX_BYTES: usize = 1 << 20;

enum Admission<'a> {
    Known(Answer),
    Waiting(Waiting<'a>, oneshot::Receiver<Answer>),
    Closed(Status),
    Overloaded,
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

/// Serves one call of the kind of `op`, unless its client cancels it first.
pub async fn serve(shared: &Shared, op: Op, mut body: RecvStream, mut respond: SendResponse<Bytes>) {
    let (metrics, arrived) = (&shared.metrics, Instant::now());
    let Ok(body) = grpc::read_body(&mut body, CALL_MAX_BYTES).await else { return };
    let answer = tokio::select! {
        biased;
        answer = answer(shared, op, body, arrived) => answer,
        _ = poll_fn(|context| respond.poll_reset(context)) => return,
    };
    // A client that has gone needs no answer.
    _ = match answer {
        Ok(answer) if op == Op::Get => send(&mut respond, &GetResponse::from(answer)),
        Ok(answer) => send(&mut respond, &IncResponse::from(answer)),
        Err(failure) => {
            metrics.failed_calls.inc();
            _ = respond.send_response(failure.into_http(), true);
            return;
        }
    };
    if shared.config.metrics.is_some() {
        let latency = if op == Op::Get { &metrics.get_seconds } else { &metrics.inc_seconds };
        latency.0.observe(arrived.elapsed().as_secs_f64());
    }
}

fn send(respond: &mut SendResponse<Bytes>, message: &impl Message) -> Result<(), h2::Error> {
    let mut stream = response::begin(respond)?;
    stream.send_data(grpc::frame(message.encoded_len(), |out| _ = message.encode(out)), false)?;
    response::end(&mut stream)
}

async fn answer(shared: &Shared, op: Op, body: Option<Bytes>, arrived: Instant) -> Result<Answer, Failure> {
    let body = body.ok_or_else(|| {
        Failure::invalid_argument("the call is over 1 MiB; the limit for a key or a client id is 64 KiB")
    })?;
    let message = grpc::unframe(body).map_err(|(code, problem)| Failure::new(code, problem))?;
    let request = validate(op, &message)?;
    let mut admission = admit(shared, request, arrived);
    if matches!(admission, Admission::Closed(Status::Recovering)) {
        Box::pin(await_recovery(shared)).await;
        admission = admit(shared, request, Instant::now());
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
            Err(Failure::resource_exhausted("too many calls are waiting; retry with the same xid"))
        }
    }
}

fn admit<'a>(shared: &'a Shared, request: Request<'_>, arrived: Instant) -> Admission<'a> {
    let (reply, answer) = oneshot::channel();
    let mut core = shared.core.lock();
    if core.condition.status() != Status::Serving {
        return Admission::Closed(core.condition.status());
    }
    if let Some(answer) = core.table.answer(request) {
        shared.metrics.duplicate_calls.inc();
        return Admission::Known(answer);
    }
    let Some(ticket) = core.calls.add(request, arrived, reply) else { return Admission::Overloaded };
    if core.calls.unwritten() == core.calls.wanted {
        shared.batch_filled.notify_one();
    }
    Admission::Waiting(Waiting { shared, ticket: Some(ticket) }, answer)
}

fn validate(op: Op, message: &[u8]) -> Result<Request<'_>, Failure> {
    let request =
        Request::from_message(op, message).map_err(|malformed| Failure::invalid_argument(malformed.to_string()))?;
    // Such calls would all count as one client, and all but the first be dropped as duplicates.
    if request.client.is_empty() {
        return Err(Failure::invalid_argument("a call needs an xid with a client id that is not empty"));
    }
    match [("key", request.key.len()), ("client id", request.client.len())]
        .into_iter()
        .find(|&(_, bytes)| bytes > NAME_MAX_BYTES)
    {
        Some((what, bytes)) => Err(Failure::invalid_argument(format!(
            "the {what} has {bytes} bytes; the limit is {NAME_MAX_BYTES} (64 KiB)"
        ))),
        None => Ok(request),
    }
}
