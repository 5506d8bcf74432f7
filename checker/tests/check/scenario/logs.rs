//! A scenario's topics, in segment files or in memory.

use std::{ops::Range, path::Path};

use kafkatable_log::{Entry, Error, Log, Record, Topic, Topics, Visit, segment};

use super::Scenario;

impl Scenario {
    /// Each topic's records, the offset of the first, and the offsets that are gone.
    fn topic(&self, topic: Topic) -> (&[Vec<u8>], i64, Range<i64>) {
        match topic {
            Topic::Operations => (&self.records, 0, self.gone.clone()),
            Topic::Snapshot => (&self.snapshots, self.snapshots_start, 0..0),
            Topic::Ordering => (&self.ordering, 0, 0..0),
            Topic::Parts => (&[], 0, 0..0),
        }
    }

    pub(super) fn write_segments(&self, folder: &Path, topics: &Topics) {
        for topic in Topic::ALL {
            let (records, first, gone) = self.topic(topic);
            if records.is_empty() && topic != Topic::Operations {
                continue;
            }
            let path = segment::Partition::folder(folder, topics.name(topic));
            let mut writer = segment::Writer::create(&path, first).unwrap();
            for (offset, bytes) in (first..).zip(records) {
                if !gone.contains(&offset) {
                    writer.push(Record { offset, timestamp_ms: 0, value: Some(bytes) }).unwrap();
                } else if offset == gone.start {
                    writer.finish(gone.start).unwrap();
                    writer = segment::Writer::create(&path, gone.end).unwrap();
                }
            }
            writer.finish(first + records.len() as i64).unwrap();
        }
    }
}

pub struct MemoryLog<'a>(pub &'a Scenario, pub Topics);

impl Log for MemoryLog<'_> {
    fn topics(&self) -> &Topics {
        &self.1
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        let (records, first, gone) = self.0.topic(topic);
        Ok(if gone.start == first { gone.end } else { first }..first + records.len() as i64)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let (records, first, gone) = self.0.topic(topic);
        for offset in offsets.clone() {
            if !gone.contains(&offset) {
                let value = Some(&records[(offset - first) as usize][..]);
                visit(Entry::Record(Record { offset, timestamp_ms: 0, value }));
            } else if offset == gone.start.max(offsets.start) {
                visit(Entry::Missing(offset..gone.end.min(offsets.end)));
            }
        }
        Ok(())
    }
}
