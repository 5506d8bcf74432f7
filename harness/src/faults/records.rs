//! The faults that put records into the log: old ones again, and undecodable ones.

use kafkatable::{Kind, Op, Request, snapshot::View};
use kafkatable_kafka::{Acks, ClusterLog, Producer};
use kafkatable_log::{Log, Topic};

use crate::{Error, cluster::LocalCluster};

/// How many records after the chosen one are looked at for one that will do.
const SEARCHED: i64 = 8;

pub struct RecordWriter {
    log: ClusterLog,
    operations: Producer,
    snapshots: Producer,
}

impl RecordWriter {
    pub fn new(cluster: &LocalCluster<'_>) -> Result<Self, Error> {
        // The long timeout keeps this from happening:
        // 1. A write of junk times out, so it gets no row in faults.csv.
        // 2. The junk lands in the log all the same.
        // 3. The checker finds junk that no fault explains, and fails a run that was right.
        let settings = cluster.backend.kafka.settings().with("message.timeout.ms=60000")?;
        let producer =
            |topic| Producer::new(&settings, cluster.topics.name(topic), Acks::Offsets).inspect(Producer::warm_up);
        Ok(Self { log: cluster.log(), operations: producer(Topic::Operations)?, snapshots: producer(Topic::Snapshot)? })
    }

    /// Returns each record's offset, and what it is.
    pub fn junk(&mut self) -> Result<Vec<(i64, &'static str)>, Error> {
        let [inc, set] = [Op::Inc(1), Op::Set("junk")]
            .map(|op| Request { client: "junk", counter: 1, key: "loadgen/0", op }.to_record());
        let (own, other) = if self.log.topics().kind() == Kind::Counters { (inc, set) } else { (set, inc) };
        let junk: [(&[u8], _); 6] = [
            (b"\xff\xff\xff not protobuf", "random bytes"),
            (b"", "an empty record"),
            (&own[..own.len() - 1], "a request cut short"),
            (b"\x78\x01", "a record with no item"),
            (&other, "a request for the other kind of table"),
            (&[own[0], 4, 0x0a, 2, 0xc3, 0x28], "a key that is not UTF-8"),
        ];
        let mut planted: Vec<_> =
            self.operations.append(junk.map(|(bytes, _)| bytes))?.into_iter().zip(junk.map(|(_, what)| what)).collect();
        planted.extend(self.operations.append_null()?.into_iter().zip(["a null record"]));
        Ok(planted)
    }

    /// Appends an old request again. Returns its new offset and its old one, if there was any to take.
    pub fn late_request(&mut self, choice: f64) -> Result<Option<(i64, i64)>, Error> {
        let kind = self.log.topics().kind();
        let Some((old, record)) =
            self.pick(Topic::Operations, choice, |record| Request::from_record(kind, record).is_some())?
        else {
            return Ok(None);
        };
        Ok(self.operations.append([record])?.pop().map(|new| (new, old)))
    }

    /// Publishes an old snapshot again. Returns the offset whose state it holds.
    pub fn late_snapshot(&mut self, choice: f64) -> Result<Option<i64>, Error> {
        let offset_of =
            |record: &[u8]| View::parse(record).ok().map(|view| view.header.offset).filter(|&offset| offset >= 0);
        let Some((_, record)) =
            self.pick(Topic::Snapshot, choice / 2.0 + 0.25, |record| offset_of(record).is_some())?
        else {
            return Ok(None);
        };
        self.snapshots.append([&record])?;
        Ok(offset_of(&record))
    }

    /// A record that fits, from about `choice` of the way through a topic, and never its last.
    fn pick(
        &mut self,
        topic: Topic,
        choice: f64,
        fits: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<(i64, Vec<u8>)>, Error> {
        let span = self.log.span(topic)?;
        let start = span.start + ((span.end - span.start) as f64 * choice) as i64;
        let mut picked = None;
        self.log.read_records(topic, start..(span.end - 1).min(start + SEARCHED), &mut |record| {
            if picked.is_none() && fits(record.bytes()) {
                picked = Some((record.offset, record.bytes().to_vec()));
            }
        })?;
        Ok(picked)
    }
}
