//! Reads the operations topic, and takes the replica through every offset in order.

use std::{
    ops::ControlFlow,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use kafkatable_kafka::{Event, Reader, Reading, Settings};

use crate::{bug::Bug, replica::Replica, request::Request, turns::Turns};

const POLL: Duration = Duration::from_millis(20);
/// Far longer than a poll, and shorter than the harness's pauses.
const PAUSE_MIN: Duration = Duration::from_millis(150);
const SKIPPED_RECORDS: i64 = 200;

pub struct Follower {
    replica: Arc<Replica>,
    turns: Turns,
    next: i64,
    /// Where the log ended at start-up, until that offset is reached.
    replay_end: Option<i64>,
    /// Records before this offset change nothing. A seek could not skip those that are not written yet. Their calls
    /// are still answered, or on a quiet table the replica would never become ready, and so never show its state.
    resumes_at: i64,
}

impl Follower {
    pub fn new(replica: Arc<Replica>, turns: Turns, replay_end: i64) -> Self {
        let next = replica.offset() + 1;
        let skipped = match replica.config.bug.filter(|_| next > 0) {
            Some(Bug::ResumesPastSnapshot) => SKIPPED_RECORDS,
            Some(Bug::ResumesOneLate) => 1,
            _ => 0,
        };
        Self { replica, turns, next, replay_end: Some(replay_end), resumes_at: next + skipped }
    }

    pub fn run(mut self, settings: &Settings, topic: &str) -> Result<()> {
        let mut reader = Reader::new(settings, Reading::Follow)?;
        reader.seek(topic, self.next)?;
        loop {
            if self.replay_end.take_if(|end| self.next >= *end).is_some() {
                self.turns.join(self.next - 1);
                self.replica.start_answering();
            }
            let started = Instant::now();
            if reader.poll(POLL, |event| self.handle(event))?.is_break() {
                return Ok(());
            }
            if self.replica.has(Bug::StopsPublishingAfterPause) && started.elapsed() > PAUSE_MIN {
                self.turns.leave();
            }
        }
    }

    fn handle(&mut self, event: Event<'_>) -> Result<ControlFlow<()>> {
        match event {
            Event::Record(record) if record.offset >= self.next => {
                let request = match Request::from_record(self.replica.config.table, record.bytes()) {
                    Ok(request) => request,
                    Err(_) if self.replica.has(Bug::StopsAtJunk) => return Ok(ControlFlow::Break(())),
                    Err(_) => None,
                };
                self.pass_undelivered(record.offset);
                self.step(request.as_ref());
            }
            Event::End(end) => self.pass_undelivered(end),
            Event::Record(_) | Event::Idle | Event::Disturbed(_) => {}
            Event::OutOfRange | Event::Replaced => bail!("the log no longer holds offset {}", self.next),
            Event::Failed(error) => return Err(error.into()),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// An offset that Kafka never delivers can be a turn all the same.
    fn pass_undelivered(&mut self, end: i64) {
        while self.next < end {
            self.step(None);
        }
    }

    fn step(&mut self, request: Option<&Request>) {
        let offset = self.next;
        self.next += 1;
        let takes_turn_first = self.replica.has(Bug::LabelsSnapshotTooLate);
        if takes_turn_first {
            self.turns.reach(offset);
        }
        self.replica.apply(offset, request, offset >= self.resumes_at);
        if !takes_turn_first {
            self.turns.reach(offset);
        }
    }
}
