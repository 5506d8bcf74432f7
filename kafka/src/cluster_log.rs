//! A table's log on a running cluster.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use kafkatable_log::{Entry, Error, Log, Topic, Topics, Visit};

use crate::{Cluster, Event, Reader, Reading, cluster::ELECTION_PATIENCE, topic_rules};

const POLL: Duration = Duration::from_millis(100);
/// After so long without a record, the reader may be waiting at a leader that has been replaced.
const STALL_MIN: Duration = Duration::from_secs(1);

pub struct ClusterLog {
    cluster: Arc<Cluster>,
    topics: Topics,
    existing: BTreeSet<Topic>,
    /// Made on first use, since each has threads and connections, and a table may have many shards.
    reader: Option<Reader>,
}

impl ClusterLog {
    /// The shards of the table under `prefix`, or else of the cluster's only one. Refuses an operations topic that has
    /// no total order or that compaction may have thinned, since its replay would mean nothing.
    pub fn open(cluster: &Arc<Cluster>, prefix: Option<&str>) -> Result<Vec<Self>, Error> {
        let place = format!("Kafka at {}", cluster.settings().address());
        let shards = Topics::find(prefix, &cluster.topic_names()?, &place)?;
        shards
            .iter()
            .try_for_each(|topics| topic_rules::check_order(cluster, topics.name(Topic::Operations)).map(drop))?;
        Ok(shards.into_iter().map(|topics| Self::new(cluster, topics)).collect())
    }

    /// A log whose topics need not exist, and are not checked.
    pub fn new(cluster: &Arc<Cluster>, topics: Topics) -> Self {
        Self { cluster: Arc::clone(cluster), topics, existing: BTreeSet::new(), reader: None }
    }

    fn read_assigned(
        &self,
        reader: &mut Reader,
        name: &str,
        offsets: Range<i64>,
        visit: Visit<'_>,
    ) -> Result<(), Error> {
        let mut next = offsets.start;
        let mut stalled: Option<Instant> = None;
        let mut trouble = String::from("no record came");
        while next < offsets.end {
            let before = next;
            let out_of_range = reader.poll(POLL, |event| {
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
                reader.seek(name, next)?;
            }
            if next > before {
                stalled = None;
                continue;
            }
            match stalled.get_or_insert_with(Instant::now).elapsed() {
                stall if stall > ELECTION_PATIENCE => {
                    return Err(Error::request("read", name, format_args!("stuck at offset {next}: {trouble}")));
                }
                // Finding the true leader makes the reader connect anew if the brokers have changed.
                stall if stall > STALL_MIN => _ = self.cluster.span_within(name, STALL_MIN),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Log for ClusterLog {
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
        let name = self.topics.name(topic);
        let mut reader =
            self.reader.take().map_or_else(|| Reader::new(self.cluster.settings(), Reading::Ranges), Ok)?;
        reader.seek(name, offsets.start)?;
        let result = self.read_assigned(&mut reader, name, offsets, visit);
        reader.rest();
        self.reader = Some(reader);
        result
    }
}
