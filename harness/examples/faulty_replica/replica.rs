//! A request's way through the replica: it arrives, is written, comes back from the log, and is answered.

use std::{
    future,
    sync::{Arc, mpsc},
    time::Duration,
};

use kafkatable::{NAME_MAX_BYTES, VALUE_MAX_BYTES, wire::Snapshot};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tonic::Status;

use crate::{
    bug::Bug,
    calls::{Answer, Calls},
    config::Config,
    misread::misread,
    request::{Op, Request},
    state::{State, Value},
};

const QUEUED_WRITES_MAX: usize = 16_384;
const LATE_WRITE_DELAY: Duration = Duration::from_millis(5);

pub struct Replica {
    pub config: Config,
    /// One lock for both, or a record could be applied between a call's check for a duplicate and its waiting.
    guarded: Mutex<(State, Calls)>,
    writes: mpsc::SyncSender<Request>,
    caught_up: watch::Sender<bool>,
}

enum Admission {
    Answered(Option<Value>),
    Waiting(oneshot::Receiver<Answer>),
}

impl Replica {
    /// Also returns the requests that are to be written to the log.
    pub fn new(config: Config, state: State) -> (Arc<Self>, mpsc::Receiver<Request>) {
        let (writes, queued) = mpsc::sync_channel(QUEUED_WRITES_MAX);
        let guarded = Mutex::new((state, Calls::new(config.bug)));
        (Arc::new(Self { config, guarded, writes, caught_up: watch::Sender::new(false) }), queued)
    }

    pub fn has(&self, bug: Bug) -> bool {
        self.config.bug == Some(bug)
    }

    pub fn start_answering(&self) {
        self.caught_up.send_replace(true);
    }

    pub async fn call(self: &Arc<Self>, request: Request) -> Answer {
        let right = self.config.shard.shards().of_key(&request.key);
        if right != self.config.shard && !self.has(Bug::TakesAnyKey) {
            return Err(Status::failed_precondition(format!("the key belongs to shard {right}")));
        }
        let value_bytes = if let Op::Set(text) = &request.op { text.len() } else { 0 };
        if (self.has(Bug::RejectsLongestKey) && request.key.len() >= NAME_MAX_BYTES)
            || (self.has(Bug::RejectsLargestValue) && value_bytes >= VALUE_MAX_BYTES)
        {
            return Err(Status::invalid_argument("the request is too long"));
        }
        let rejects_late = self.has(Bug::RejectsAfterWriting) && request.key.len() > NAME_MAX_BYTES;
        _ = self.caught_up.subscribe().wait_for(|&caught_up| caught_up).await;
        let answer = match self.admit(request) {
            Admission::Answered(value) => Ok(value),
            Admission::Waiting(answer) => match answer.await {
                Ok(answer) => answer,
                // In Java, a forgotten call does not fail: it just stays open.
                Err(_) => future::pending().await,
            },
        };
        if rejects_late { Err(Status::invalid_argument("the key is too long")) } else { answer }
    }

    fn admit(self: &Arc<Self>, request: Request) -> Admission {
        let mut guarded = self.guarded.lock();
        let (state, calls) = &mut *guarded;
        let seen = misread(&request, self.config.bug);
        if state.is_duplicate(&seen.xid, self.config.bug) {
            return Admission::Answered(self.answer_to_duplicate(state, &seen.key));
        }
        match (self.config.bug, request.is_write()) {
            (Some(Bug::AppliesIncOnArrival), true) => _ = state.run(&request, self.config.bug),
            (Some(Bug::AnswersGetLocally), false) => return Admission::Answered(state.value(&request.key)),
            (Some(Bug::AnswersIncBeforeWriting), true) => {
                let replica = Arc::clone(self);
                tokio::spawn(async move {
                    tokio::time::sleep(LATE_WRITE_DELAY).await;
                    replica.write(request);
                });
                return Admission::Answered(None);
            }
            _ => {}
        }
        let answer = calls.add(&request, seen.key);
        drop(guarded);
        self.write(request);
        Admission::Waiting(answer)
    }

    fn answer_to_duplicate(&self, state: &State, key: &str) -> Option<Value> {
        if self.has(Bug::AnswersDuplicateGetWithZero) { None } else { state.value(key) }
    }

    fn write(&self, request: Request) {
        use mpsc::TrySendError::{Disconnected, Full};
        if let Err(Full(request) | Disconnected(request)) = self.writes.try_send(request) {
            self.write_failed(&request, "too many requests are waiting for Kafka");
        }
    }

    pub fn write_failed(&self, request: &Request, reason: &str) {
        let hides_it = self.has(Bug::AnswersOkOnFailedWrite) && request.is_write();
        let (_, calls) = &mut *self.guarded.lock();
        for call in calls.take(&request.xid) {
            call.answer(if hides_it { Ok(None) } else { Err(Status::unavailable(reason)) });
        }
    }

    /// Moves the state on to `offset`, and answers the calls that waited for the request there.
    pub fn apply(&self, offset: i64, request: Option<&Request>, takes_effect: bool) {
        let (state, calls) = &mut *self.guarded.lock();
        state.offset = offset;
        let Some(request) = request else { return };
        let seen = misread(request, self.config.bug);
        let is_duplicate =
            !self.has(Bug::FindsDuplicatesOnArrivalOnly) && state.is_duplicate(&seen.xid, self.config.bug);
        let is_refused = takes_effect && !is_duplicate && state.run(&seen, self.config.bug);
        for call in calls.take(&request.xid) {
            // Whoever mixes up two calls also gives one the other's value.
            let key = if self.has(Bug::JoinsXidAsText) { &request.key } else { &call.key };
            let value = if is_duplicate { self.answer_to_duplicate(state, key) } else { state.value(key) };
            let fails = is_refused && self.has(Bug::RefusesWithAnError);
            call.answer(if fails { Err(Status::out_of_range("the sum does not fit")) } else { Ok(value) });
        }
    }

    pub fn offset(&self) -> i64 {
        self.guarded.lock().0.offset
    }

    pub fn copy_state(&self) -> State {
        self.guarded.lock().0.clone()
    }

    pub fn snapshot_of(&self, state: State) -> Snapshot {
        Snapshot {
            replica_id: self.config.name.clone(),
            table: state.table.iter().filter_map(|(key, value)| value.count().map(|it| (key.clone(), it))).collect(),
            strings: state.table.iter().filter_map(|(key, value)| value.text().map(|it| (key.clone(), it))).collect(),
            operations_offset: state.offset,
            client_counters: state.counters,
            snapshot_ordering_offset: state.offset.div_euclid(self.config.snapshot_every),
            ..Snapshot::default()
        }
    }
}
