//! `inc` and `get`.

use std::{sync::Arc, time::Instant};

use kafkatable::{
    Answer, NAME_MAX_BYTES, Op, Request,
    wire::{ClientXid, GetRequest, GetResponse, IncRequest, IncResponse, kafka_table_server::KafkaTable},
};
use tokio::sync::oneshot;
use tonic::{Response, Status as Failure};

use super::{await_recovery, unavailable};
use crate::{
    calls::Ticket,
    shared::{Shared, Status},
};

pub struct Service(pub Arc<Shared>);

#[tonic::async_trait]
impl KafkaTable for Service {
    async fn inc(&self, call: tonic::Request<IncRequest>) -> Result<Response<IncResponse>, Failure> {
        let call = call.into_inner();
        self.serve(call.xid.as_ref(), &call.key, Op::Inc(call.inc_value)).await
    }

    async fn get(&self, call: tonic::Request<GetRequest>) -> Result<Response<GetResponse>, Failure> {
        let call = call.into_inner();
        self.serve(call.xid.as_ref(), &call.key, Op::Get).await
    }
}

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

impl Service {
    async fn serve<R: From<Answer>>(&self, xid: Option<&ClientXid>, key: &str, op: Op) -> Result<Response<R>, Failure> {
        let (metrics, arrived) = (&self.0.metrics, Instant::now());
        let answer = self.answer(xid, key, op, arrived).await.inspect_err(|_| _ = metrics.failed_calls.inc())?;
        if self.0.config.metrics.is_some() {
            let latency = if op == Op::Get { &metrics.get_seconds } else { &metrics.inc_seconds };
            latency.0.observe(arrived.elapsed().as_secs_f64());
        }
        Ok(Response::new(answer.into()))
    }

    async fn answer(&self, xid: Option<&ClientXid>, key: &str, op: Op, arrived: Instant) -> Result<Answer, Failure> {
        let request = validate(xid, key, op)?;
        let mut admission = self.admit(request, arrived);
        if matches!(admission, Admission::Closed(Status::Recovering)) {
            Box::pin(await_recovery(&self.0)).await;
            admission = self.admit(request, Instant::now());
        }
        match admission {
            Admission::Known(answer) => Ok(answer),
            Admission::Waiting(mut waiting, answer) => {
                let answer = answer.await;
                waiting.ticket = None;
                answer.map_err(|_| unavailable(*self.0.status.borrow()))
            }
            Admission::Closed(status) => Err(unavailable(status)),
            Admission::Overloaded => {
                Err(Failure::resource_exhausted("too many calls are waiting; retry with the same xid"))
            }
        }
    }

    fn admit(&self, request: Request<'_>, arrived: Instant) -> Admission<'_> {
        let shared = &*self.0;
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
        if core.calls.unwritten() == 1 {
            shared.batch_started.notify_one();
        }
        Admission::Waiting(Waiting { shared, ticket: Some(ticket) }, answer)
    }
}

fn validate<'a>(xid: Option<&'a ClientXid>, key: &'a str, op: Op) -> Result<Request<'a>, Failure> {
    // Such calls would all count as one client, and all but the first be dropped as duplicates.
    let xid = xid.filter(|xid| !xid.clientid.is_empty());
    let xid = xid.ok_or_else(|| Failure::invalid_argument("a call needs an xid with a client id that is not empty"))?;
    for (what, text) in [("key", key), ("client id", &xid.clientid)] {
        if text.len() > NAME_MAX_BYTES {
            let message = format!("the {what} has {} bytes; the limit is {NAME_MAX_BYTES} (64 KiB)", text.len());
            return Err(Failure::invalid_argument(message));
        }
    }
    Ok(Request { client: &xid.clientid, counter: xid.counter, key, op })
}
