//! Drives a machine by hand, and writes its outputs as short lines.

use std::{ops::Range, time::Duration};

use bytes::Bytes;
use kafkatable_machine::{
    CallId, Config, Epoch, Fetched, Freshness, Input, Machine, Output, Recovered, SpanAnswer, StartFrom, Table, Time,
    WaitingLimit,
};
use kafkatable_protocol::{Kind, Op, Request, Shard};

pub const NOTHING: [&str; 0] = [];
pub const RECORD_MAX_BYTES: usize = 100;

pub fn inc(client: &str, counter: i32) -> Request<'_> {
    Request { client, counter, key: "k", op: Op::Inc(1) }
}

/// The record that the logs of these tests have at `offset`.
pub fn record_at(offset: i64) -> Vec<u8> {
    inc("other", offset as i32).to_record()
}

pub fn kafka_error() -> kafkatable_log::Error {
    kafkatable_log::Error::request("use", "ops", "it is away")
}

pub fn config() -> Config {
    Config {
        name: "r1".to_owned(),
        kind: Kind::Counters,
        shard: Shard::WHOLE,
        snapshot_every: 10.try_into().unwrap(),
        snapshot_bytes_per_s: 1 << 30,
        start_from: StartFrom::Newest,
        waiting_limit: WaitingLimit::default(),
        nonce: 7,
    }
}

pub struct Replica {
    pub machine: Machine,
    pub now_ms: u64,
    pub epoch: Epoch,
    /// The last one that was to be appended.
    pub batch: Vec<Bytes>,
}

impl Replica {
    /// It has asked for its state to be loaded.
    pub fn starting(config: Config) -> Self {
        let mut replica = Self { machine: Machine::new(config), now_ms: 0, epoch: Epoch::default(), batch: Vec::new() };
        replica.step(Input::Start { topic: "ops".to_owned(), record_max_bytes: RECORD_MAX_BYTES });
        replica
    }

    /// It has applied offsets 0 to 2, and its own ordering entry is far ahead.
    pub fn serving() -> Self {
        Self::serving_with(config(), &[1000])
    }

    pub fn serving_with(config: Config, entries: &[i64]) -> Self {
        let mut replica = Self::starting(config);
        replica.load(-1, 0..3);
        replica.records(0..3);
        assert_eq!(replica.entries(entries), ["Serving"]);
        replica
    }

    pub fn step(&mut self, input: Input<'_>) -> Vec<String> {
        let outputs: Vec<_> = self.machine.step(Time(Duration::from_millis(self.now_ms)), input).collect();
        let outputs = outputs.into_iter().filter(|output| !matches!(output, Output::Discard(_)));
        outputs.map(|output| self.describe(output)).collect()
    }

    fn describe(&mut self, output: Output) -> String {
        match output {
            Output::Reply(id, Ok(answer)) => format!("{}: {:?} {:?}", id.0, answer.outcome, answer.count()),
            Output::Ready(id, Ok(())) => format!("{}: ready", id.0),
            Output::Reply(id, Err(refusal)) | Output::Ready(id, Err(refusal)) => format!("{}: {refusal:?}", id.0),
            Output::Health(status) => format!("{status:?}"),
            Output::Load(from) => format!("load {from:?}"),
            Output::Seek(epoch, offset) => {
                self.epoch = epoch;
                format!("seek {offset}")
            }
            Output::Discard(_) => unreachable!("it was left out"),
            Output::AskSpan => "ask".to_owned(),
            Output::Reconnect => "reconnect".to_owned(),
            Output::FlushAt(at) => format!("flush in {} ms", at.0.as_millis() as u64 - self.now_ms),
            Output::Append(batch) => {
                self.batch = batch;
                format!("append {}", self.batch.len())
            }
            Output::FindEntries(from) => format!("find entries from {from}"),
            Output::AppendEntries { count, .. } => format!("append {count} entries"),
            Output::Publish(snapshot) => format!("publish {}", snapshot.header.offset),
            Output::Exit(result) => format!("exit {result:?}"),
        }
    }

    /// Gives it the state after `offset`, of a log that covers `span`.
    pub fn load(&mut self, offset: i64, span: Range<i64>) -> Vec<String> {
        let mut table = Table::new(Kind::Counters);
        (0..=offset).for_each(|offset| table.replay(offset, &record_at(offset)));
        self.step(Input::Loaded(Ok(Box::new(Recovered {
            table,
            place: None,
            ordering_offset: offset.div_euclid(10),
            span,
        }))))
    }

    pub fn call(&mut self, id: u64, request: Request<'_>) -> Vec<String> {
        self.step(Input::Call { id: CallId(id), request })
    }

    pub fn read(&mut self, id: u64, freshness: Freshness) -> Vec<String> {
        self.step(Input::Read { id: CallId(id), freshness })
    }

    pub fn flush(&mut self) -> Vec<String> {
        self.step(Input::Flush)
    }

    pub fn appended(&mut self, is_ok: bool) -> Vec<String> {
        let result = if is_ok { Ok(()) } else { Err(kafka_error()) };
        self.step(Input::Appended { result, record_max_bytes: RECORD_MAX_BYTES })
    }

    pub fn fetched(&mut self, fetched: Fetched<'_>) -> Vec<String> {
        self.step(Input::Fetched(self.epoch, fetched))
    }

    pub fn record(&mut self, offset: i64, value: &[u8]) -> Vec<String> {
        self.fetched(Fetched::Record { offset, value })
    }

    pub fn records(&mut self, offsets: Range<i64>) -> Vec<String> {
        offsets.flat_map(|offset| self.record(offset, &record_at(offset))).collect()
    }

    /// The last batch comes back, from the next offset on.
    pub fn batch_returns(&mut self) -> Vec<String> {
        let offsets = self.machine.table().next_offset()..;
        offsets.zip(self.batch.clone()).flat_map(|(offset, record)| self.record(offset, &record)).collect()
    }

    pub fn span(&mut self, span: Range<i64>) -> Vec<String> {
        self.step(Input::Span(SpanAnswer::Covers(span)))
    }

    pub fn span_fails(&mut self) -> Vec<String> {
        self.step(Input::Span(SpanAnswer::Failed(kafka_error())))
    }

    pub fn entries(&mut self, offsets: &[i64]) -> Vec<String> {
        self.step(Input::Entries(Ok(offsets.to_vec())))
    }

    pub fn tick(&mut self) -> Vec<String> {
        self.now_ms += 100;
        self.step(Input::Tick)
    }

    /// Ticks for `ms`, and answers each question at once. Returns all other outputs, each with the time since the start.
    pub fn wait(&mut self, ms: u64, answer: &SpanAnswer) -> Vec<String> {
        let (mut all, start_ms) = (Vec::new(), self.now_ms);
        while self.now_ms < start_ms + ms {
            let mut lines = self.tick();
            while let Some(place) = lines.iter().position(|line| line == "ask") {
                lines.remove(place);
                lines.extend(self.step(Input::Span(answer.clone())));
            }
            all.extend(lines.iter().map(|line| format!("{} ms: {line}", self.now_ms - start_ms)));
        }
        all
    }
}
