use std::{collections::BTreeSet, ops::Range};

use kafkatable_log::{Append, Entry, Error as LogError, Log, Record, Topic, Topics, Visit};
use kafkatable_machine::{Detail, Fetched, Input, Snapshot, StartFrom, Table, find_entries, recover};
use kafkatable_protocol::{
    Kind, Op, Request, Shard,
    snapshot::{self, Header, Seal, View},
    wire::SnapshotOrdering,
};
use prost::Message;

use crate::replica::{Replica, config, inc, record_at};

/// Each array is by [`Topic`].
struct MemoryLog {
    topics: Topics,
    records: [Vec<Vec<u8>>; 4],
    starts: [i64; 4],
    record_max_bytes: usize,
    records_read: usize,
}

impl Log for MemoryLog {
    fn topics(&self) -> &Topics {
        &self.topics
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, LogError> {
        Ok(self.starts[topic as usize]..self.records[topic as usize].len() as i64)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), LogError> {
        for offset in offsets {
            self.records_read += usize::from(topic == Topic::Snapshot);
            let value = Some(&self.records[topic as usize][offset as usize][..]);
            visit(Entry::Record(Record { offset, timestamp_ms: 0, value }));
        }
        Ok(())
    }
}

impl Append for MemoryLog {
    fn record_max_bytes(&mut self, _: &str) -> Result<usize, LogError> {
        Ok(self.record_max_bytes)
    }

    fn append(&mut self, name: &str, record: &[u8]) -> Result<Option<i64>, LogError> {
        let topic = Topic::ALL.into_iter().find(|&topic| self.topics.name(topic) == name).unwrap();
        self.records[topic as usize].push(record.to_vec());
        Ok(None)
    }
}

impl MemoryLog {
    /// With the initial snapshot, and operations up to just before `end`.
    fn new(end: i64) -> Self {
        let topics = Topics::new("", Kind::Counters, Shard::WHOLE, &BTreeSet::new()).unwrap();
        let records = [vec![snapshot::initial()], Vec::new(), Vec::new(), (0..end).map(record_at).collect()];
        Self { topics, records, starts: [0; 4], record_max_bytes: 1 << 20, records_read: 0 }
    }

    fn operations(&mut self) -> &mut Vec<Vec<u8>> {
        &mut self.records[Topic::Operations as usize]
    }

    fn trimmed_to(mut self, start: i64) -> Self {
        self.starts[Topic::Operations as usize] = start;
        self
    }

    fn snapshot(&mut self, offset: i64, is_ours: bool) -> Snapshot {
        let mut table = Table::new(Kind::Counters);
        (0..=offset).zip(&*self.operations()).for_each(|(offset, record)| table.replay(offset, record));
        let seal = is_ours.then(|| Seal { anchor: table.anchor(), every: 10, abridged: false });
        let header = Header { replica: "r2".to_owned(), offset, ordering_offset: offset / 10, seal };
        Snapshot { header, image: table.freeze(), detail: if is_ours { Detail::Answers } else { Detail::Counters } }
    }

    fn with(mut self, offset: i64, is_ours: bool) -> Self {
        let (snapshot, topics) = (self.snapshot(offset, is_ours), self.topics.clone());
        snapshot.publish(&topics, &mut self).1.unwrap();
        self
    }

    /// The offset and the ordering entry that a replica starts from, or its error.
    fn start(&mut self, from: StartFrom) -> String {
        match recover(self, from, Some(10.try_into().unwrap())) {
            Ok(recovered) => format!("{} {}", recovered.table.offset(), recovered.ordering_offset),
            Err(error) => format!("{error:?}"),
        }
    }

    fn newest(mut self) -> String {
        self.start(StartFrom::Newest)
    }
}

#[test]
fn our_newest_snapshot_comes_first_then_offset_zero_then_a_foreign_one() {
    assert_eq!(MemoryLog::new(50).with(20, true).with(10, true).with(40, false).newest(), "20 2");
    assert_eq!(MemoryLog::new(50).with(0, true).newest(), "0 0");
    assert_eq!(MemoryLog::new(50).with(40, false).newest(), "-1 -1");
    assert_eq!(MemoryLog::new(50).with(10, true).with(30, false).with(45, false).trimmed_to(31).newest(), "30 3");
    assert!(MemoryLog::new(50).with(10, true).with(20, false).trimmed_to(22).newest().contains("missing: 21..22"));
}

#[test]
fn the_operator_can_name_any_snapshot_or_none() {
    let mut log = MemoryLog::new(50).with(10, true).with(20, true).with(35, false);
    let choices = [StartFrom::Snapshot(10), StartFrom::Snapshot(35), StartFrom::Beginning, StartFrom::Snapshot(7)];
    assert_eq!(choices.map(|from| log.start(from)), ["10 1", "35 3", "-1 -1", "NoSuchSnapshot(7)"]);
    assert_eq!(["12", "NONE"].map(str::parse), [Ok(StartFrom::Snapshot(12)), Ok(StartFrom::Beginning)]);
    assert!(["-1", "newest"].iter().all(|text| text.parse::<StartFrom>().is_err()));
}

#[test]
fn no_replica_starts_on_a_log_that_ends_before_a_snapshot_or_has_other_records() {
    let mut short = MemoryLog::new(50).with(10, true).with(40, true);
    short.operations().truncate(40);
    let error = short.newest();
    assert!(error.contains("missing: 40..41") && error.contains("the snapshot of offset 40 by"), "{error}");

    // Even one that could not be started from shows that the log was longer.
    assert!(MemoryLog::new(50).with(55, false).newest().contains("missing: 50..56"));

    let mut changed = MemoryLog::new(50).with(40, true);
    changed.operations()[3] = record_at(99);
    assert!(changed.newest().starts_with("OtherLog"));
}

#[test]
fn the_search_reads_further_back_the_more_there_is_to_replay() {
    let records_read = |end| {
        let mut log = MemoryLog::new(end).with(10, true);
        let snapshot = log.records[Topic::Snapshot as usize][1].clone();
        log.records[Topic::Snapshot as usize].resize(30_000, snapshot);
        assert_eq!(log.start(StartFrom::Newest), "10 1");
        log.records_read
    };
    // The windows hold 8, 24, 72 and so on, and a megabyte is about 1,700 of these snapshots.
    assert_eq!([11, 100_000].map(records_read), [2912, 8744]);
}

#[test]
fn a_snapshot_that_does_not_fit_a_record_goes_in_parts_and_is_preferred_to_its_abridged_copy() {
    let mut log = MemoryLog::new(0);
    let clients: Vec<_> = (0..=60).map(|number| number.to_string()).collect();
    log.operations().extend(clients.iter().map(|client| Request { op: Op::Inc(2), ..inc(client, 1) }.to_record()));
    let (topics, whole_bytes) = (log.topics.clone(), log.snapshot(60, true).encode().len());
    for (limit, has_parts) in [(whole_bytes, false), (whole_bytes - 1, true)] {
        (log.record_max_bytes, log.records[Topic::Snapshot as usize]) = (limit, Vec::new());
        let (bytes, result) = log.snapshot(60, true).publish(&topics, &mut log);
        let record = &log.records[Topic::Snapshot as usize][0];
        assert_eq!(View::parse(record).unwrap().header.seal.unwrap().abridged, has_parts);
        assert_eq!((bytes, result.is_ok()), (whole_bytes + if has_parts { record.len() } else { 0 }, true));
        let place = recover(&mut log, StartFrom::Newest, None).unwrap().place.unwrap();
        assert_eq!(place.topic == Topic::Parts, has_parts);
    }
}

#[test]
fn a_replica_finds_its_own_entries_from_the_next_turns_on() {
    let mut log = MemoryLog::new(0);
    let entry = |name: &str| SnapshotOrdering { replica_id: name.to_owned(), reads_parts: false }.encode_to_vec();
    log.records[Topic::Ordering as usize] = ["r1", "r2", "r1", "r1"].map(entry).into();
    assert_eq!([1, 9].map(|from| find_entries(&mut log, "r1", from).unwrap()), [vec![2, 3], vec![]]);
}

#[test]
fn a_late_snapshot_of_the_old_table_does_not_replace_a_restored_one() {
    let mut log = MemoryLog::new(1);
    let mut restored = log.snapshot(0, true);
    restored.header.seal.as_mut().unwrap().every = 0;
    log.records[Topic::Snapshot as usize] = vec![restored.encode()];
    let mut log = (0..20).fold(log, |log, _| log.with(0, true)).trimmed_to(1);
    assert_eq!(recover(&mut log, StartFrom::Newest, None).unwrap().place.unwrap().first, 0);
}

#[test]
fn a_start_from_the_initial_snapshot_has_its_values_and_checks_the_log_from_offset_zero() {
    let mut log = MemoryLog::new(3);
    let mut initial = log.snapshot(2, false);
    initial.header.offset = -1;
    log.records[Topic::Snapshot as usize] = vec![initial.encode()];
    let mut replica = Replica::starting(config());
    replica.step(Input::Loaded(recover(&mut log, StartFrom::Newest, None).map(Box::new)));
    replica.fetched(Fetched::End(2));
    assert_eq!((replica.fetched(Fetched::Disturbed), replica.machine.view().offset()), (vec!["seek 0".to_owned()], 1));
    assert_eq!(replica.machine.table().keys(), 1);
}
