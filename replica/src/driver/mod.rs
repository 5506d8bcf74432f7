//! Steps the machine under one lock, and hands each output to whoever carries it out.

mod jobs;
mod waiters;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::Instant,
};

use bytes::Bytes;
use kafkatable::Request;
use kafkatable_machine::{Answer, CallId, Freshness, Input, Machine, Output, Refusal, Status, Time};
use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use self::{jobs::Outboxes, waiters::Waiters};
pub use self::{
    jobs::{Inboxes, MonitorJob, QueueJob, ReaderJob},
    waiters::Replies,
};
use crate::Error;

pub struct Driver {
    state: Mutex<State>,
    /// The machine's time counts from here.
    origin: Instant,
    jobs: Outboxes,
    /// Rung when a flush is set, and passed on to `flush_due` once the calls that came together are in.
    flush_set: Notify,
    flush_due: Condvar,
    status: watch::Sender<Status>,
    progress: watch::Sender<()>,
    exit: mpsc::UnboundedSender<Result<(), Error>>,
}

struct State {
    machine: Machine,
    /// Whether a step has panicked. No further one is made.
    is_broken: bool,
    waiters: Waiters,
    flush_at: Option<Instant>,
    batch: Option<Vec<Bytes>>,
}

impl Driver {
    /// `exit` is told when the machine has ended.
    pub fn new(machine: Machine, exit: mpsc::UnboundedSender<Result<(), Error>>) -> (Self, Inboxes) {
        let ((jobs, inboxes), status) = (jobs::channels(), watch::Sender::new(machine.status()));
        let state = State { machine, is_broken: false, waiters: Waiters::default(), flush_at: None, batch: None };
        let driver = Self {
            state: Mutex::new(state),
            origin: Instant::now(),
            jobs,
            flush_set: Notify::new(),
            flush_due: Condvar::new(),
            status,
            progress: watch::Sender::new(()),
            exit,
        };
        (driver, inboxes)
    }

    pub fn step(&self, input: Input<'_>) {
        let mut replies = Replies::default();
        self.step_holding(input, &mut replies);
        replies.send();
    }

    /// The same, but it leaves the replies to the caller, who can send those of many steps together.
    #[inline]
    pub fn step_holding(&self, input: Input<'_>, replies: &mut Replies) {
        if self.step_locked(&mut self.state.lock(), input, replies) {
            self.flush_set.notify_one();
        }
    }

    /// The machine has taken the request when this returns. Dropping the result cancels the call.
    #[inline]
    pub fn call(&self, request: Request<'_>) -> Pending<'_, Answer> {
        self.submit(Waiters::add_call, |id| Input::Call { id, request })
    }

    /// Returns once the machine's state is recent enough. Any later state is too.
    pub async fn await_fresh(&self, freshness: Freshness) -> Result<(), Refusal> {
        self.submit(Waiters::add_read, |id| Input::Read { id, freshness }).wait().await
    }

    pub fn inspect<T>(&self, look: impl FnOnce(&Machine) -> T) -> T {
        look(&self.state.lock().machine)
    }

    pub fn status(&self) -> watch::Receiver<Status> {
        self.status.subscribe()
    }

    /// Tells watchers that the offset may have moved. With none waiting, this is one atomic load.
    pub fn announce_progress(&self) {
        _ = self.progress.send(());
    }

    /// Waits until `offset` has been applied.
    pub async fn await_offset(&self, offset: i64) {
        // Subscribed before the first look, so that no announcement can fall between the two.
        let mut progress = self.progress.subscribe();
        while self.inspect(|machine| machine.table().offset()) < offset {
            _ = progress.changed().await;
        }
    }

    /// Tells the machine how the last batch went, and blocks until it has the next.
    pub fn next_batch(&self, last: Option<Input<'_>>) -> Vec<Bytes> {
        let (state, mut replies) = (&mut self.state.lock(), Replies::default());
        let mut next = last;
        loop {
            if let Some(input) = next.take() {
                self.step_locked(state, input, &mut replies);
                replies.send();
            }
            if let Some(batch) = state.batch.take() {
                return batch;
            }
            match state.flush_at {
                Some(at) if at <= Instant::now() => (state.flush_at, next) = (None, Some(Input::Flush)),
                Some(at) => _ = self.flush_due.wait_until(state, at),
                None => self.flush_due.wait(state),
            }
        }
    }

    /// Wakes the appender only after the server has taken in the calls that arrived together, so that they leave together.
    pub async fn pass_flushes_on(&self) -> ! {
        loop {
            self.flush_set.notified().await;
            tokio::task::yield_now().await;
            self.flush_due.notify_one();
        }
    }

    #[inline]
    fn submit<'a, T>(
        &self,
        add: impl FnOnce(&mut Waiters, oneshot::Sender<Result<T, Refusal>>) -> CallId,
        input: impl FnOnce(CallId) -> Input<'a>,
    ) -> Pending<'_, T> {
        let ((sender, receiver), mut replies) = (oneshot::channel(), Replies::default());
        let mut state = self.state.lock();
        let id = add(&mut state.waiters, sender);
        let is_flush_set = self.step_locked(&mut state, input(id), &mut replies);
        drop(state);
        if is_flush_set {
            self.flush_set.notify_one();
        }
        replies.send();
        Pending { driver: self, id: Some(id), receiver }
    }

    /// Returns whether a flush was set. A failed assertion ends the replica, on whichever thread it fails.
    #[inline]
    fn step_locked(&self, state: &mut State, input: Input<'_>, replies: &mut Replies) -> bool {
        if !state.is_broken {
            match catch_unwind(AssertUnwindSafe(|| self.step_unguarded(state, input, replies))) {
                Ok(is_flush_set) => return is_flush_set,
                Err(_) => _ = self.exit.send(Err(Error::Assertion)),
            }
        }
        (state.is_broken, state.waiters) = (true, Waiters::default());
        self.status.send_replace(Status::Stopping);
        false
    }

    #[inline]
    fn step_unguarded(&self, state: &mut State, input: Input<'_>, replies: &mut Replies) -> bool {
        let mut is_flush_set = false;
        // The clock is read under the lock, so that the machine never sees it go back. A send fails only if its worker
        // has died, which ends the replica.
        for output in state.machine.step(Time(self.origin.elapsed()), input) {
            match output {
                Output::Reply(id, reply) => state.waiters.reply(id, reply, replies),
                Output::Ready(id, result) => state.waiters.ready(id, result),
                Output::Health(status) => _ = self.status.send_replace(status),
                Output::Load(from) => _ = self.jobs.reader.send(ReaderJob::Load(from)),
                Output::Discard(table) => _ = self.jobs.reader.send(ReaderJob::Discard(table)),
                Output::Seek(epoch, offset) => _ = self.jobs.reader.send(ReaderJob::Seek(epoch, offset)),
                Output::AskSpan => _ = self.jobs.monitor.send(MonitorJob::AskSpan),
                Output::Reconnect => _ = self.jobs.monitor.send(MonitorJob::Reconnect),
                Output::FlushAt(at) => (state.flush_at, is_flush_set) = (Some(self.origin + at.0), true),
                Output::Append(batch) => state.batch = Some(batch),
                Output::FindEntries(from) => _ = self.jobs.queue.send(QueueJob::Find(from)),
                Output::AppendEntries { record, count } => _ = self.jobs.queue.send(QueueJob::Append { record, count }),
                Output::Publish(snapshot) => _ = self.jobs.publisher.send(snapshot),
                Output::Exit(result) => _ = self.exit.send(result.map_err(|error| Error::Machine(*error))),
            }
        }
        is_flush_set
    }
}

/// A call or a read that the machine has taken.
pub struct Pending<'a, T> {
    driver: &'a Driver,
    /// Until the result has come.
    id: Option<CallId>,
    receiver: oneshot::Receiver<Result<T, Refusal>>,
}

impl<T> Pending<'_, T> {
    /// The result, if the machine has given it already.
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T, Refusal>> {
        let result = match self.receiver.try_recv() {
            Ok(result) => result,
            Err(oneshot::error::TryRecvError::Empty) => return None,
            Err(oneshot::error::TryRecvError::Closed) => Err(Refusal::Unanswered(Status::Stopping)),
        };
        self.id = None;
        Some(result)
    }

    #[inline]
    pub async fn wait(&mut self) -> Result<T, Refusal> {
        let result = (&mut self.receiver).await;
        self.id = None;
        result.unwrap_or(Err(Refusal::Unanswered(Status::Stopping)))
    }
}

impl<T> Drop for Pending<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.driver.step(Input::Cancel(id));
            self.driver.state.lock().waiters.remove(id);
        }
    }
}
