//! The one interface through which a table's log is read, wherever it lies.

use std::ops::Range;

use kafkatable_protocol::Shard;

use crate::{Error, Topic, Topics};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub offset: i64,
    pub timestamp_ms: i64,
    pub value: Option<&'a [u8]>,
}

impl<'a> Record<'a> {
    /// The value, with null as empty: the protocol treats them alike.
    pub fn bytes(&self) -> &'a [u8] {
        self.value.unwrap_or_default()
    }
}

/// An offset that has no entry is one that Kafka never delivers: a transaction's marker, or an aborted record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    Record(Record<'a>),
    /// Offsets that may have held records, which are gone.
    Missing(Range<i64>),
}

pub type Visit<'v> = &'v mut dyn FnMut(Entry<'_>);

/// One shard's log, or that of a whole table that has none.
pub trait Log: Send {
    fn topics(&self) -> &Topics;

    /// The offsets that the topic covers now. One that does not exist is empty.
    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error>;

    /// Visits `offsets`, which lie within a span that was seen, in order. On an error, all before it was visited.
    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error>;

    /// Oddities that do not stop the reading, such as a last batch that was cut short.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Damage that hides whatever follows a span.
    fn damage(&self) -> Option<Error> {
        None
    }

    /// For a redacted copy, the prefix of the only keys and client ids that it has kept.
    fn kept_prefix(&self) -> Option<&str> {
        None
    }

    /// Visits the records of `offsets`, for callers to whom missing ones do not matter.
    fn read_records(
        &mut self,
        topic: Topic,
        offsets: Range<i64>,
        visit: &mut dyn FnMut(Record<'_>),
    ) -> Result<(), Error> {
        self.read(topic, offsets, &mut |entry| {
            if let Entry::Record(record) = entry {
                visit(record);
            }
        })
    }
}

impl Log for Box<dyn Log> {
    fn topics(&self) -> &Topics {
        (**self).topics()
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        (**self).span(topic)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        (**self).read(topic, offsets, visit)
    }

    fn warnings(&self) -> Vec<String> {
        (**self).warnings()
    }

    fn damage(&self) -> Option<Error> {
        (**self).damage()
    }

    fn kept_prefix(&self) -> Option<&str> {
        (**self).kept_prefix()
    }
}

/// The shards of the logs' table that none of them is of.
pub fn lacking_shards(logs: &[impl Log]) -> Vec<Shard> {
    let all = logs.first().map(|log| log.topics().shape().shards.all()).into_iter().flatten();
    all.filter(|&shard| logs.iter().all(|log| log.topics().shard() != shard)).collect()
}
