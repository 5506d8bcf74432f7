//! Sends one logical client's operations, each until it is answered, and records every attempt.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::future::join;
use kafkatable::{
    Answer, Request,
    client::{Connection, Route},
};
use kafkatable_runfolder::{
    Clock,
    history::Attempt,
    latency::{Kind, Sample},
};

use crate::{
    Replicas,
    journal::{Draft, Page},
    pace::{Pace, Slot},
};

/// After a failover a client stays away from its own replica this long.
const AWAY_NS: i64 = 250_000_000;
/// A load of so many operations has no end in time, so an operation is given up after this long.
const PATIENCE_NS: i64 = 30_000_000_000;

/// What the clients on one thread share.
pub struct Line {
    pub clock: Clock,
    pub pace: Pace,
    pub page: Rc<RefCell<Page>>,
    pub timeout: Duration,
    /// Operations that begin earlier are warm-up.
    pub measure_from_ns: i64,
    pub connections: Vec<Connection>,
    pub replicas: Replicas,
}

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
    line: &'a Line,
    home: usize,
    /// The replica that last stood in for `home`, and until when it does.
    refuge: Cell<(usize, i64)>,
    /// Whether it asks only `home`, once.
    alone: bool,
    quota: Cell<u64>,
    draft: RefCell<Draft>,
}

/// How sending one request went.
struct Sent {
    answer: Option<Answer>,
    replica: usize,
    start_ns: i64,
    end_ns: i64,
    failed_attempts: u32,
}

/// The methods that send return `None` when the client has to stop: the load is over, or there was no answer.
impl<'a> Session<'a> {
    /// A client that may start `quota` operations after the warm-up.
    pub fn new(line: &'a Line, home: usize, quota: u64) -> Self {
        let draft = RefCell::new(Draft::new(&line.page));
        Self { line, home, refuge: Cell::new((home, 0)), alone: false, quota: Cell::new(quota), draft }
    }

    pub fn alone(line: &'a Line, replica: usize) -> Self {
        Self { alone: true, ..Self::new(line, replica, u64::MAX) }
    }

    pub fn replicas(&self) -> usize {
        self.line.connections.len()
    }

    pub fn commit(&self) {
        self.draft.borrow_mut().commit();
    }

    /// A new operation.
    pub async fn perform(&self, request: Request<'_>, to: To) -> Option<Answer> {
        let slot = self.slot().await?;
        self.record(request, slot, &self.send(request, to, slot).await)
    }

    /// Two new operations at once, of different clients.
    pub async fn perform_both(&self, first: Request<'_>, second: Request<'_>) -> Option<()> {
        // The first must not wait for the second's slot: that would count as its latency.
        let (first, second) = join(self.perform(first, To::Usual), self.perform(second, To::Usual)).await;
        first.and(second).map(drop)
    }

    /// A new operation that is sent twice at once.
    pub async fn perform_twice(&self, request: Request<'_>, second: To) -> Option<()> {
        let slot = self.slot().await?;
        let (one, other) = join(self.send(request, To::Usual, slot), self.send(request, second, slot)).await;
        let both_answered = one.answer.and(other.answer);
        let (start_ns, failed_attempts) =
            (one.start_ns.min(other.start_ns), one.failed_attempts + other.failed_attempts);
        let first = std::cmp::min_by_key(one, other, |sent| (sent.answer.is_none(), sent.end_ns));
        self.record(request, slot, &Sent { start_ns, failed_attempts, ..first });
        both_answered.map(drop)
    }

    /// An operation that has been answered, once more.
    pub async fn resend(&self, request: Request<'_>, to: To) -> Option<Answer> {
        self.send(request, to, Slot::default()).await.answer
    }

    async fn slot(&self) -> Option<Slot> {
        self.quota.set(self.quota.get().checked_sub(1)?);
        self.line.pace.slot().await
    }

    fn record(&self, request: Request<'_>, slot: Slot, sent: &Sent) -> Option<Answer> {
        let planned_ns = slot.planned_ns.unwrap_or(sent.start_ns);
        if planned_ns < self.line.measure_from_ns {
            self.quota.set(self.quota.get() + 1);
            return sent.answer;
        }
        self.line.page.borrow_mut().samples.push(Sample {
            kind: Kind::of(request.op),
            replica: sent.replica as u16,
            planned_ns,
            sent_ns: sent.start_ns,
            end_ns: sent.end_ns,
            answered: sent.answer.is_some(),
            failed_attempts: sent.failed_attempts,
        });
        sent.answer
    }

    async fn send(&self, request: Request<'_>, to: To, slot: Slot) -> Sent {
        let Line { clock, pace, connections, replicas, .. } = self.line;
        let first_ns = clock.now_ns();
        let (refuge, until_ns) = self.refuge.get();
        let usual = if first_ns < until_ns { refuge } else { self.home };
        let (first, mut timeout) = match to {
            To::Next(steps) if !self.alone => (usual + steps, self.line.timeout),
            To::Briefly(limit) => (usual, limit),
            _ => (usual, self.line.timeout),
        };
        let mut route = Route::new(first, connections.len());
        let (mut start_ns, mut failed_attempts) = (first_ns, 0);
        loop {
            let replica = route.replica();
            let result = connections[replica].attempt(request, timeout).await;
            let end_ns = clock.now_ns();
            self.draft.borrow_mut().add(&Attempt {
                request,
                replica: &replicas.targets[replica].name,
                planned_ns: slot.planned_ns,
                start_ns,
                end_ns,
                result: result.as_ref().copied().map_err(|failure| failure.code),
            });
            failed_attempts += u32::from(result.is_err());
            let gives_up =
                || self.alone || pace.is_drained(end_ns) || (!pace.has_end() && end_ns - first_ns > PATIENCE_NS);
            let Some(pause) = result.as_ref().err().and_then(|failure| route.failed(failure)).filter(|_| !gives_up())
            else {
                if failed_attempts > 0 && matches!(to, To::Usual) {
                    self.refuge.set((replica, end_ns + AWAY_NS));
                }
                return Sent { answer: result.ok(), replica, start_ns: first_ns, end_ns, failed_attempts };
            };
            Route::wait(pause).await;
            (start_ns, timeout) = (clock.now_ns(), self.line.timeout);
        }
    }
}
