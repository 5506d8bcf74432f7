//! One request's way round the replicas of its shard, until one answers or the time is up.
//!
//! Replicas that are known to hold the shard come first. Those that have not said what they hold are asked all at once,
//! so that any number of dead ones costs the time of one.

use std::time::Duration;

use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

use super::{Address, Code, Directory, Error, Failure};
use crate::Shard;

/// How long the replica whose turn it is gets to say what it holds, before the others are asked too.
const HEAD_START: Duration = Duration::from_millis(50);

const PAUSE_FIRST: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_millis(250);

/// The pause after so many rounds, from 1, in which every replica has failed.
pub fn pause_after(rounds: usize) -> Duration {
    PAUSE_MAX.min(PAUSE_FIRST * (1 << (rounds - 1).min(8)))
}

pub struct Tour<'a> {
    directory: &'a Directory,
    /// With `None` any replica will do.
    shard: Option<Shard>,
    first: usize,
    deadline: Instant,
    /// Those that have failed in this round.
    failed: Vec<usize>,
    rounds: usize,
    last: Option<(usize, Failure)>,
    /// The last failure of a request that left this machine, and may have run.
    open: Option<(usize, Failure)>,
}

impl<'a> Tour<'a> {
    pub fn new(directory: &'a Directory, shard: Option<Shard>, first: usize, deadline: Instant) -> Self {
        Self { directory, shard, first, deadline, failed: Vec::new(), rounds: 0, last: None, open: None }
    }

    /// How long an attempt that starts now may take.
    pub fn attempt_limit(&self) -> Duration {
        self.directory.options.attempt_timeout.min(self.deadline - Instant::now())
    }

    /// The replica to try next. An error says why there is none, as if nothing had been sent: see [`Self::open`].
    pub async fn next(&mut self) -> Result<usize, Error> {
        let replicas = &self.directory.replicas;
        while !self.is_over() {
            let mut silent = Vec::new();
            let in_turn = (self.first..replicas.len()).chain(0..self.first);
            for replica in in_turn.filter(|replica| !self.failed.contains(replica)) {
                let Some(holding) = replicas[replica].known_holding() else {
                    silent.push(replica);
                    continue;
                };
                self.directory.admit(replica, &holding)?;
                if self.wants(holding.shard) {
                    return Ok(replica);
                }
            }
            if let Some(replica) = Box::pin(self.survey(&silent)).await? {
                return Ok(replica);
            }
            self.rounds += 1;
            let pause = pause_after(self.rounds);
            if self.failed.is_empty() || Instant::now() + pause >= self.deadline {
                break;
            }
            tokio::time::sleep(pause).await;
            self.failed.clear();
        }
        Err(self.excuse())
    }

    /// The request itself has failed at `replica`.
    pub fn fail(&mut self, replica: usize, failure: Failure) {
        if failure.sent && !failure.is_final() {
            self.open = Some((replica, failure.clone()));
        }
        // A replica that hangs keeps its link, and would come before those that have not been asked for ever.
        if failure.code == Code::DeadlineExceeded {
            self.directory.replicas[replica].forget_holding();
        }
        self.pass(replica, failure);
    }

    /// The last attempt that may have run, if any did.
    pub fn open(&self) -> Option<(Address, Failure)> {
        self.open.clone().map(|(replica, failure)| (self.directory.replicas[replica].address().clone(), failure))
    }

    fn pass(&mut self, replica: usize, failure: Failure) {
        self.failed.push(replica);
        self.last = Some((replica, failure));
    }

    fn wants(&self, shard: Shard) -> bool {
        self.shard.is_none_or(|wanted| wanted == shard)
    }

    fn is_over(&self) -> bool {
        self.last.as_ref().is_some_and(|(_, failure)| failure.is_final() || Instant::now() >= self.deadline)
    }

    /// Asks these replicas what they hold, until one holds the shard. The others' answers serve later requests.
    async fn survey(&mut self, silent: &[usize]) -> Result<Option<usize>, Error> {
        let (mut asked, mut unasked) = (JoinSet::new(), silent.iter().copied());
        let (replicas, limit) = (&self.directory.replicas, self.attempt_limit());
        let ask = |replica: usize| {
            let connection = replicas[replica].clone();
            async move { (replica, connection.holding(limit).await) }
        };
        asked.extend(unasked.next().map(ask));
        let mut early = timeout(HEAD_START, asked.join_next()).await.ok().flatten();
        loop {
            if early.is_none() {
                asked.extend(unasked.by_ref().map(ask));
                early = asked.join_next().await;
            }
            match early.take() {
                Some(Ok((replica, Ok(holding)))) => {
                    self.directory.admit(replica, &holding)?;
                    if self.wants(holding.shard) {
                        asked.detach_all();
                        return Ok(Some(replica));
                    }
                }
                Some(Ok((replica, Err(failure)))) => self.pass(replica, failure),
                // Only a runtime that is shutting down cancels a task.
                Some(Err(_)) | None => return Ok(None),
            }
        }
    }

    fn excuse(&self) -> Error {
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
