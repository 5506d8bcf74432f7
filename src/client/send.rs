//! Sends one request until it is answered, and reports every attempt.

use std::{ops::ControlFlow, time::Duration};

use tokio::time::Instant;

use super::{Attempt, Code, Directory, Error, Failover, Failure, Unanswered};
use crate::{Answer, Request, Shard, Xid};

/// Where [`Client::send`](super::Client::send) begins, and how long it goes on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Route {
    /// The shard of the request's key.
    pub shard: Shard,
    /// The index of the replica to ask first, modulo their number.
    pub first: usize,
    /// Whether `first` is asked even if it must first say what it holds, as it must after a failure. Otherwise the
    /// replicas that are known to hold the shard come before it.
    pub waits_for_first: bool,
    /// Cancels the first attempt after this long, to test how replicas take that.
    pub cancel_first_after: Option<Duration>,
    /// With `None`, only the caller ends the retries.
    pub deadline: Option<Instant>,
}

/// `hook` is told of each attempt, and may give the request up after a failure.
pub fn send<'a>(
    directory: &'a Directory,
    request: Request<'a>,
    mut route: Route,
    hook: impl FnMut(&Attempt<'_>) -> ControlFlow<()>,
) -> impl Future<Output = Result<Answer, Error>> {
    let first = route.first % directory.replicas.len();
    let mut failover = Failover::new(directory, Some(route.shard), first, route.deadline);
    let mut reporter = Reporter { directory, request, hook, in_flight: None };
    // An `async fn` would store its arguments beside these, and the load generator keeps thousands of such futures.
    async move {
        loop {
            let replica = match failover.ready() {
                Some(replica) => replica,
                None => {
                    let report = |replica, start, failure: &Failure| {
                        reporter.report(replica, start, Err(&Failure { sent: false, ..failure.clone() }))
                    };
                    // Boxed, so that the future of a request that is answered at once stays small.
                    let found = Box::pin(failover.search(route.waits_for_first, report)).await;
                    found.map_err(|error| unknown_if_sent(error, &failover, reporter.request))?
                }
            };
            let (start, cancel_after) = (Instant::now(), route.cancel_first_after.take());
            reporter.in_flight = Some((replica, start));
            let limit = cancel_after.unwrap_or_else(|| failover.attempt_limit(start));
            let result = directory.replicas[replica].attempt(reporter.request, limit).await;
            if reporter.report(replica, start, result.as_ref()).is_break() {
                failover.give_up();
            }
            match result {
                Ok(answer) => return Ok(answer),
                Err(failure) if cancel_after.is_some() => failover.leave(replica, failure),
                Err(failure) => failover.fail(replica, failure),
            }
        }
    }
}

/// Once an attempt may have run, it no longer matters why no further one was made.
fn unknown_if_sent(error: Error, failover: &Failover<'_>, request: Request<'_>) -> Error {
    let Some((replica, failure)) = failover.last_sent() else { return error };
    let xid = Xid { client: request.client.to_owned(), counter: request.counter };
    let request = Unanswered { xid: xid.clone(), key: request.key.to_owned(), op: request.op.map(str::to_owned) };
    Error::Unknown { xid, request: Box::new(request), replica, failure }
}

/// Tells the hook of a request's attempts, including the one that is in flight when the request's future is dropped.
struct Reporter<'a, H: FnMut(&Attempt<'_>) -> ControlFlow<()>> {
    directory: &'a Directory,
    request: Request<'a>,
    hook: H,
    /// The replica and the start of the attempt that has yet to be reported.
    in_flight: Option<(usize, Instant)>,
}

impl<H: FnMut(&Attempt<'_>) -> ControlFlow<()>> Reporter<'_, H> {
    fn report(&mut self, replica: usize, start: Instant, result: Result<&Answer, &Failure>) -> ControlFlow<()> {
        self.in_flight = None;
        let address = self.directory.replicas[replica].address();
        (self.hook)(&Attempt { request: self.request, replica, address, start, end: Instant::now(), result })
    }
}

impl<H: FnMut(&Attempt<'_>) -> ControlFlow<()>> Drop for Reporter<'_, H> {
    fn drop(&mut self) {
        if let Some((replica, start)) = self.in_flight {
            _ = self.report(replica, start, Err(&Failure::new(Code::Cancelled, "the caller stopped waiting")));
        }
    }
}
