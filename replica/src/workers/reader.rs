//! Loads states and reads the operations topic, where the machine says, and gives it all that comes.

use std::{
    num::NonZeroU32,
    sync::{Arc, mpsc::Receiver},
    time::Duration,
};

use kafkatable_kafka::{Cluster, ClusterLog, Event, Reader, Reading};
use kafkatable_log::{Topic, Topics};
use kafkatable_machine::{Epoch, Fetched, Input, recover};
use tokio::runtime::Handle;

use crate::{
    Error,
    driver::{Driver, ReaderJob, Replies},
};

const POLL: Duration = Duration::from_millis(100);
/// Replies are handed over together, when no record is ready or after this many.
const RECORDS_PER_HANDOVER: usize = 1024;

pub struct LogReader<'a> {
    driver: &'a Driver,
    jobs: Receiver<ReaderJob>,
    cluster: Arc<Cluster>,
    topics: Topics,
    snapshot_every: NonZeroU32,
    reader: Reader,
    /// Of the last seek, if there has been one.
    epoch: Option<Epoch>,
}

impl<'a> LogReader<'a> {
    pub fn new(
        driver: &'a Driver,
        jobs: Receiver<ReaderJob>,
        cluster: Arc<Cluster>,
        topics: Topics,
        snapshot_every: NonZeroU32,
    ) -> Result<Self, Error> {
        let reader = Reader::new(cluster.settings(), Reading::Follow)?;
        Ok(Self { driver, jobs, cluster, topics, snapshot_every, reader, epoch: None })
    }

    /// Does the jobs that wait. Returns the epoch to read in, or `None` if the first state could not be loaded.
    #[inline]
    pub fn do_jobs(&mut self) -> Result<Option<Epoch>, Error> {
        while let Ok(job) = self.jobs.try_recv() {
            match job {
                ReaderJob::Load(from) => {
                    let mut log = ClusterLog::new(&self.cluster, self.topics.clone());
                    self.driver.step(Input::Loaded(recover(&mut log, from, Some(self.snapshot_every)).map(Box::new)));
                }
                ReaderJob::Discard(table) => drop(table),
                ReaderJob::Seek(epoch, offset) => {
                    self.reader.seek(self.topics.name(Topic::Operations), offset)?;
                    self.epoch = Some(epoch);
                }
            }
        }
        Ok(self.epoch)
    }

    /// `server` is the runtime on which the calls wait.
    pub fn run(mut self, server: &Handle) -> Result<(), Error> {
        let (driver, mut replies, mut held_records) = (self.driver, Replies::default(), 0);
        while let Some(epoch) = self.do_jobs()? {
            let wait = if held_records > 0 { Duration::ZERO } else { POLL };
            let fetched = |event: Event<'_>| {
                let fetched = match event {
                    Event::Record(record) => Fetched::Record { offset: record.offset, value: record.bytes() },
                    Event::End(end) => Fetched::End(end),
                    Event::OutOfRange => Fetched::OutOfRange,
                    Event::Replaced => Fetched::Replaced,
                    Event::Disturbed(reason) => {
                        tracing::debug!("reading was disturbed: {reason}");
                        Fetched::Disturbed
                    }
                    Event::Idle => return Ok(false),
                    Event::Failed(error) => return Err(error),
                };
                driver.step_holding(Input::Fetched(epoch, fetched), &mut replies);
                Ok(matches!(fetched, Fetched::Record { .. }))
            };
            if self.reader.poll(wait, fetched)? && held_records < RECORDS_PER_HANDOVER {
                held_records += 1;
                continue;
            }
            held_records = 0;
            if !replies.is_empty() {
                // One wake-up for all. Woken by each, a server that shares this core would send them one at a time.
                let mut replies = std::mem::take(&mut replies);
                server.spawn(async move { replies.send() });
            }
            driver.announce_progress();
        }
        Ok(())
    }
}
