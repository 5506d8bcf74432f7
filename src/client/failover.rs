//! Chooses the replica for each attempt at one request, until one answers or the time is up.
//!
//! In each round every replica of the shard gets one attempt, and a pause follows the round. Replicas that are known to
//! hold the shard come first. Those that have not said what they hold are asked only when these have all failed.

use std::{ops::ControlFlow, time::Duration};

use tokio::time::{Instant, sleep, timeout};

use super::{
    Address, Code, Directory, Error, Failure,
    survey::{Described, Survey},
};
use crate::Shard;

/// How long the replica whose turn it is gets to say what it holds, before the others are asked too.
const HEAD_START: Duration = Duration::from_millis(50);

const PAUSE_FIRST: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(250);

/// The pause after so many rounds, from 1, in which every replica has failed.
pub fn pause_after(rounds: usize) -> Duration {
    PAUSE_MAX.min(PAUSE_FIRST * (1 << (rounds - 1).min(8)))
}

/// Is told of each replica that fails to say what it holds, with the time at which the asking began. It may give the
/// request up.
pub trait OnUndescribed: FnMut(usize, Instant, &Failure) -> ControlFlow<()> {}

impl<F: FnMut(usize, Instant, &Failure) -> ControlFlow<()>> OnUndescribed for F {}

pub struct Failover<'a> {
    directory: &'a Directory,
    /// With `None` any replica will do.
    shard: Option<Shard>,
    first: usize,
    deadline: Option<Instant>,
    is_given_up: bool,
    /// Those that have failed in this round.
    failed: Vec<usize>,
    rounds: usize,
    last: Option<(usize, Failure)>,
    last_sent: Option<(usize, Failure)>,
}

impl<'a> Failover<'a> {
    /// Each round begins at the replica with the index `first`.
    pub fn new(directory: &'a Directory, shard: Option<Shard>, first: usize, deadline: Option<Instant>) -> Self {
        let (failed, last, last_sent) = (Vec::new(), None, None);
        Self { directory, shard, first, deadline, is_given_up: false, failed, rounds: 0, last, last_sent }
    }

    /// How long an attempt that starts at `now` may take.
    pub fn attempt_limit(&self, now: Instant) -> Duration {
        let limit = self.directory.options.attempt_timeout;
        self.deadline.map_or(limit, |deadline| limit.min(deadline - now))
    }

    /// The replica to try next. An error says why there is none, as if nothing had been sent: see [`Self::last_sent`].
    pub async fn next(&mut self) -> Result<usize, Error> {
        self.search(false, |_, _, _| ControlFlow::Continue(())).await
    }

    /// The replica to try next, if it is known without asking or waiting. It costs less than a [`search`](Self::search).
    #[inline]
    pub fn ready(&self) -> Option<usize> {
        let description = self.directory.replicas[self.first].known_description().filter(|_| self.last.is_none())?;
        (self.wants(description.shard) && self.directory.admit(self.first, &description).is_ok()).then_some(self.first)
    }

    /// As [`next`](Self::next). With `waits_for_first`, no other replica is chosen before the first one has failed.
    pub async fn search(&mut self, waits_for_first: bool, mut report: impl OnUndescribed) -> Result<usize, Error> {
        if waits_for_first
            && self.last.is_none()
            && let Some(replica) = self.survey(&[self.first], &mut report).await?
        {
            return Ok(replica);
        }
        let replicas = &self.directory.replicas;
        while !self.is_over() {
            let mut undescribed = Vec::new();
            let in_turn = (self.first..replicas.len()).chain(0..self.first);
            for replica in in_turn.filter(|replica| !self.failed.contains(replica)) {
                let Some(description) = replicas[replica].known_description() else {
                    undescribed.push(replica);
                    continue;
                };
                self.directory.admit(replica, &description)?;
                if self.wants(description.shard) {
                    return Ok(replica);
                }
            }
            if let Some(replica) = self.survey(&undescribed, &mut report).await? {
                return Ok(replica);
            }
            self.rounds += 1;
            let pause = pause_after(self.rounds);
            if self.failed.is_empty() || self.is_given_up || self.is_late_after(pause) {
                break;
            }
            sleep(pause).await;
            self.failed.clear();
        }
        Err(self.error())
    }

    /// The request itself has failed at `replica`.
    pub fn fail(&mut self, replica: usize, failure: Failure) {
        // A replica that hangs keeps its link, and would for ever come before those that have not been asked.
        if failure.code == Code::DeadlineExceeded {
            self.directory.replicas[replica].forget_description();
        }
        self.leave(replica, failure);
    }

    /// As [`fail`](Self::fail), for an attempt that was cut short on purpose and so says nothing about the replica.
    pub fn leave(&mut self, replica: usize, failure: Failure) {
        if failure.sent && !failure.is_final() {
            self.last_sent = Some((replica, failure.clone()));
        }
        self.skip(replica, failure);
    }

    /// No further replica is chosen.
    pub fn give_up(&mut self) {
        self.is_given_up = true;
    }

    /// The last attempt that left this machine and may have run, if any did.
    pub fn last_sent(&self) -> Option<(Address, Failure)> {
        self.last_sent.clone().map(|(replica, failure)| (self.directory.replicas[replica].address().clone(), failure))
    }

    fn skip(&mut self, replica: usize, failure: Failure) {
        self.failed.push(replica);
        self.last = Some((replica, failure));
    }

    fn wants(&self, shard: Shard) -> bool {
        self.shard.is_none_or(|wanted| wanted == shard)
    }

    fn is_late_after(&self, pause: Duration) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() + pause >= deadline)
    }

    fn is_over(&self) -> bool {
        let Some((_, failure)) = &self.last else { return false };
        failure.is_final() || self.is_given_up || self.is_late_after(Duration::ZERO)
    }

    /// Asks these replicas what they hold, until one holds the shard.
    async fn survey(&mut self, replicas: &[usize], report: &mut impl OnUndescribed) -> Result<Option<usize>, Error> {
        let Some((&first, others)) = replicas.split_first() else { return Ok(None) };
        let start = Instant::now();
        let mut survey = Survey::new(&self.directory.replicas, self.attempt_limit(start));
        survey.ask([first]);
        if let Ok(Some((replica, result))) = timeout(HEAD_START, survey.next()).await
            && self.accepts(replica, result, start, report)?
        {
            return Ok(Some(replica));
        }
        survey.ask(others.iter().copied());
        while !self.is_given_up
            && let Some((replica, result)) = survey.next().await
        {
            if self.accepts(replica, result, start, report)? {
                return Ok(Some(replica));
            }
        }
        Ok(None)
    }

    /// Whether a replica's answer to the survey makes it the one to try.
    fn accepts(
        &mut self,
        replica: usize,
        result: Described,
        start: Instant,
        report: &mut impl OnUndescribed,
    ) -> Result<bool, Error> {
        match result {
            Ok(description) => self.directory.admit(replica, &description).map(|()| self.wants(description.shard)),
            Err(failure) => {
                self.is_given_up |= report(replica, start, &failure).is_break();
                self.skip(replica, failure);
                Ok(false)
            }
        }
    }

    fn error(&self) -> Error {
        let Some((replica, failure)) = self.last.clone() else {
            return self.shard.map_or(Error::NoReplicas, Error::NoHolder);
        };
        let replica = self.directory.replicas[replica].address().clone();
        match self.shard.filter(|&shard| shard != Shard::WHOLE) {
            _ if failure.is_final() => Error::Rejected { replica, failure },
            Some(shard) => Error::ShardDown { shard, replica, failure },
            None => Error::Unreachable { replica, failure },
        }
    }
}
