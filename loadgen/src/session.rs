//! Hands one logical client's operations to the library's client, and records their attempts and their latency.

use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
    time::Duration,
};

use futures_util::future::join;
use kafkatable::{
    Answer, Client, Method, Request, Shard,
    client::{Attempt, Error, Failure, Route},
};
use kafkatable_runfolder::{history, latency::Sample};

use crate::{context::Context, journal::Draft, pace::Slot};

/// After a failover a client stays away from its home replica this long.
const AWAY_NS: i64 = 250_000_000;
/// A load of so many operations has no end in time, so an operation is given up after this long.
const PATIENCE_NS: i64 = 30_000_000_000;

/// Where an operation's first attempt goes.
#[derive(Clone, Copy)]
pub enum To {
    Usual,
    /// So many replicas further on.
    Next(usize),
    /// As usual, but cancelled after this long.
    Briefly(Duration),
}

pub struct Session<'a> {
    pub context: &'a Context,
    /// By shard. With `None` the session is a probe, which asks only `home`, once. Its context then has one shard's replicas, and
    /// its keys are moved to that shard.
    clients: Option<&'a [Client]>,
    /// Its usual replica among those of any shard, modulo their number.
    home: usize,
    /// The replica that it last failed over to, by its index among all, and until when it stays there.
    fallback: Cell<(usize, i64)>,
    quota: Cell<u64>,
    draft: RefCell<Draft>,
}

/// How sending one request went.
struct Sent {
    method: Method,
    answer: Option<()>,
    replica: usize,
    start_ns: i64,
    end_ns: i64,
    failed_attempts: u32,
}

/// The methods that send return `None` when the client has to stop: the load is over, or there was no answer.
impl<'a> Session<'a> {
    /// A client that may start `quota` operations after the warm-up. `clients` are those of the context.
    pub fn new(context: &'a Context, clients: &'a [Client], home: usize, quota: u64) -> Self {
        Self { clients: Some(clients), quota: Cell::new(quota), ..Self::probe(context, home) }
    }

    /// A client that asks only this replica, and never retries.
    pub fn probe(context: &'a Context, replica: usize) -> Self {
        let (fallback, draft) = (Cell::new((replica, 0)), RefCell::new(Draft::new(&context.page)));
        Self { context, clients: None, home: replica, fallback, quota: Cell::new(u64::MAX), draft }
    }

    pub fn commit(&self) {
        self.draft.borrow_mut().commit();
    }

    /// A new operation.
    pub async fn perform(&self, request: Request<'_>, to: To) -> Option<()> {
        let slot = self.slot().await?;
        self.record(slot, &self.send(request, to, slot).await)
    }

    /// Two new operations at once, of different clients.
    pub async fn perform_both(&self, first: Request<'_>, second: Request<'_>) -> Option<()> {
        // The first must not wait for the second's slot: that would count as its latency.
        let (first, second) = join(self.perform(first, To::Usual), self.perform(second, To::Usual)).await;
        first.and(second)
    }

    /// A new operation that is sent twice at once.
    pub async fn perform_twice(&self, request: Request<'_>, second: To) -> Option<()> {
        let slot = self.slot().await?;
        let (one, other) = join(self.send(request, To::Usual, slot), self.send(request, second, slot)).await;
        let both_answered = one.answer.and(other.answer);
        let (start_ns, failed_attempts) =
            (one.start_ns.min(other.start_ns), one.failed_attempts + other.failed_attempts);
        let first = std::cmp::min_by_key(one, other, |sent| (sent.answer.is_none(), sent.end_ns));
        self.record(slot, &Sent { start_ns, failed_attempts, ..first });
        both_answered
    }

    /// An operation that has been answered, once more.
    pub async fn resend(&self, request: Request<'_>, to: To) -> Option<()> {
        self.send(request, to, Slot::default()).await.answer
    }

    async fn slot(&self) -> Option<Slot> {
        self.quota.set(self.quota.get().checked_sub(1)?);
        self.context.pace.slot().await
    }

    fn record(&self, slot: Slot, sent: &Sent) -> Option<()> {
        let planned_ns = slot.planned_ns.unwrap_or(sent.start_ns);
        if planned_ns < self.context.measure_from_ns {
            self.quota.set(self.quota.get() + 1);
            return sent.answer;
        }
        self.context.page.borrow_mut().samples.push(Sample {
            method: sent.method,
            replica: sent.replica as u16,
            planned_ns,
            sent_ns: sent.start_ns,
            end_ns: sent.end_ns,
            answered: sent.answer.is_some(),
            failed_attempts: sent.failed_attempts,
        });
        sent.answer
    }

    /// Offers a replica a key of the next shard. It has to refuse, so only an answer is recorded.
    pub async fn misroute(&self, request: Request<'_>) {
        let Context { clock, connections, replicas, timeout, .. } = self.context;
        let (replica, start_ns) = (self.home % connections.len(), clock.now_ns());
        let own = replicas.targets[replica].shard;
        let Some(other) = own.shards().all().cycle().nth(own.number()).filter(|&other| other != own) else { return };
        let (key, mut value) = (other.own_key(request.key), String::new());
        let request = self.context.adapt(Request { key: &key, ..request }, &mut value);
        if let Ok(answer) = connections[replica].attempt(request, *timeout).await {
            self.note(request, replica, start_ns, &Ok(answer));
        }
    }

    /// Adds the row of an attempt that went past the client and has just ended. Returns the time of that end.
    pub fn note(&self, request: Request<'_>, replica: usize, start_ns: i64, result: &Result<Answer, Failure>) -> i64 {
        let end_ns = self.context.clock.now_ns();
        self.add_row(request, replica, Slot::default(), (start_ns, end_ns), result.as_ref());
        end_ns
    }

    fn add_row(
        &self,
        request: Request<'_>,
        replica: usize,
        slot: Slot,
        (start_ns, end_ns): (i64, i64),
        result: Result<&Answer, &Failure>,
    ) {
        self.draft.borrow_mut().add(&history::Attempt {
            request,
            replica: &self.context.replicas.targets[replica].name,
            planned_ns: slot.planned_ns,
            start_ns,
            end_ns,
            result: result.map(Answer::borrowed).map_err(Failure::status),
        });
    }

    async fn send(&self, request: Request<'_>, to: To, slot: Slot) -> Sent {
        let Some(clients) = self.clients else { return Box::pin(self.send_once(request)).await };
        let Context { clock, replicas, .. } = self.context;
        let mut value = String::new();
        let request = self.context.adapt(request, &mut value);
        let (shard, start_ns) = (replicas.shards().of_key(request.key), clock.now_ns());
        let route = self.route(shard, to, start_ns);
        let (method, replica) = (request.op.method(), self.context.replicas_of(shard)[route.first]);
        let mut sent = Sent { method, answer: None, replica, start_ns, end_ns: start_ns, failed_attempts: 0 };
        let on_attempt = |attempt: &Attempt<'_>| self.on_attempt(attempt, shard, slot, &mut sent);
        // Any other result shows in the attempts.
        if let Err(error @ (Error::Mixed { .. } | Error::NoHolder(_))) =
            clients[shard.index()].send(request, route, on_attempt).await
        {
            self.context.error.borrow_mut().get_or_insert(error);
        }
        if sent.failed_attempts > 0 && matches!(to, To::Usual) {
            self.fallback.set((sent.replica, sent.end_ns + AWAY_NS));
        }
        sent
    }

    fn route(&self, shard: Shard, to: To, now_ns: i64) -> Route {
        let (replicas, (fallback, until_ns)) = (self.context.replicas_of(shard), self.fallback.get());
        let find_fallback = || replicas.iter().position(|&replica| replica == fallback);
        let usual = (now_ns < until_ns).then(find_fallback).flatten().unwrap_or(self.home);
        let (steps, cancel_first_after) = match to {
            To::Usual => (0, None),
            To::Next(steps) => (steps, None),
            To::Briefly(limit) => (0, Some(limit)),
        };
        let first = (usual + steps) % replicas.len();
        // There is no deadline, since the end of the load moves when it is interrupted.
        Route { shard, first, waits_for_first: true, cancel_first_after, deadline: None }
    }

    /// Records an attempt at the operation that `sent` sums up, and gives that up once its time is over.
    fn on_attempt(&self, attempt: &Attempt<'_>, shard: Shard, slot: Slot, sent: &mut Sent) -> ControlFlow<()> {
        let Context { clock, pace, .. } = self.context;
        let (replica, end_ns) = (self.context.replicas_of(shard)[attempt.replica], clock.ns_at(attempt.end.into_std()));
        // The first row starts with the operation, so that a history gives the same latency as the samples.
        let start_ns = if sent.failed_attempts == 0 { sent.start_ns } else { clock.ns_at(attempt.start.into_std()) };
        self.add_row(attempt.request, replica, slot, (start_ns, end_ns), attempt.result);
        (sent.answer, sent.replica, sent.end_ns) = (attempt.result.ok().map(drop), replica, end_ns);
        sent.failed_attempts += u32::from(attempt.result.is_err());
        match pace.is_drained(end_ns) || (!pace.has_end() && end_ns - sent.start_ns > PATIENCE_NS) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    /// A probe's one attempt.
    async fn send_once(&self, request: Request<'_>) -> Sent {
        let Context { clock, connections, replicas, timeout, .. } = self.context;
        let (replica, mut value) = (self.home, String::new());
        let key = replicas.targets[replica].shard.own_key(request.key);
        let request = self.context.adapt(Request { key: &key, ..request }, &mut value);
        let start_ns = clock.now_ns();
        let result = connections[replica].attempt(request, *timeout).await;
        let (method, end_ns) = (request.op.method(), self.note(request, replica, start_ns, &result));
        Sent {
            method,
            replica,
            start_ns,
            end_ns,
            failed_attempts: result.is_err().into(),
            answer: result.ok().map(drop),
        }
    }
}
