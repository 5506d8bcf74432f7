//! A table's log on a running cluster.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    Cluster, Entry, Error, Event, Log, Reader, Reading, Topic, Topics, Visit, cluster::ELECTION_PATIENCE, table,
};

const POLL: Duration = Duration::from_millis(100);

pub struct LiveLog {
    cluster: Arc<Cluster>,
    topics: Topics,
    existing: BTreeSet<Topic>,
    reader: Reader,
}

impl LiveLog {
    /// The table under `prefix`, or else the cluster's only one. Refuses an operations topic that has no total order
    /// or that compaction may have thinned, since its replay would mean nothing.
    pub fn open(cluster: &Arc<Cluster>, prefix: Option<&str>) -> Result<Self, Error> {
        let place = format!("Kafka at {}", cluster.settings().address());
        let log = Self::new(cluster, Topics::find(prefix, &cluster.topic_names()?, &place)?)?;
        table::check_order(cluster, log.topics.name(Topic::Operations))?;
        Ok(log)
    }

    /// A log whose topics need not exist, and are not checked.
    pub fn new(cluster: &Arc<Cluster>, topics: Topics) -> Result<Self, Error> {
        let reader = Reader::new(cluster.settings(), Reading::Ranges)?;
        Ok(Self { cluster: Arc::clone(cluster), topics, existing: BTreeSet::new(), reader })
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    fn read_assigned(&mut self, name: &str, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let mut next = offsets.start;
        let mut stalled: Option<Instant> = None;
        let mut trouble = String::from("no record came");
        while next < offsets.end {
            let before = next;
            let out_of_range = self.reader.poll(POLL, |event| {
                match event {
                    Event::Record(record) => {
                        next = record.offset + 1;
                        if record.offset < offsets.end {
                            visit(Entry::Record(record));
                        }
                    }
                    Event::End(end) => next = end,
                    Event::Idle => {}
                    Event::OutOfRange => return Ok(true),
                    Event::Disturbed(reason) => trouble = reason,
                    Event::Replaced => {
                        return Err(Error::request("read", name, "it was deleted and made anew meanwhile"));
                    }
                    Event::Failed(error) => return Err(error),
                }
                Ok(false)
            })?;
            if out_of_range {
                let span = self.cluster.span(name)?;
                // Trimmed ahead of us, or else cut off.
                let resume = if span.end < next { offsets.end } else { span.start.clamp(next, offsets.end) };
                if resume > next {
                    visit(Entry::Missing(next..resume));
                }
                next = resume;
                self.reader.seek(name, next)?;
            }
            if next > before {
                stalled = None;
            } else if stalled.get_or_insert_with(Instant::now).elapsed() > ELECTION_PATIENCE {
                return Err(Error::request("read", name, format_args!("stuck at offset {next}: {trouble}")));
            }
        }
        Ok(())
    }
}

impl Log for LiveLog {
    fn topics(&self) -> &Topics {
        &self.topics
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        let name = self.topics.name(topic);
        if !self.existing.contains(&topic) && self.cluster.info(name)?.is_none() {
            return Ok(0..0);
        }
        self.existing.insert(topic);
        self.cluster.span(name)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        if offsets.is_empty() {
            return Ok(());
        }
        let name = self.topics.name(topic).to_owned();
        self.reader.seek(&name, offsets.start)?;
        let result = self.read_assigned(&name, offsets, visit);
        self.reader.rest();
        result
    }
}
