//! Hands each input to the parts that it concerns, and works out the replica's status from theirs.

use std::{time::Duration, vec::Drain};

use bytes::Bytes;
use kafkatable_protocol::{BARRIER_CLIENT, Outcome, Request, snapshot::Header};

use crate::{
    Answer, CallId, Config, Detail, Error, Freshness, Input, Output, Recovered, Refusal, Snapshot, SpanAnswer, Stat,
    Stats, Status, Table, Time, View,
    appender::Appender,
    barrier::Barriers,
    calls::Calls,
    context::Context,
    follower::{Advance, Follower},
    monitor::{Monitor, Progress},
    reads::Reads,
    snapshots::{publisher::Publisher, queue::Queue, schedule::Schedule},
    table::Effect,
};

/// A longer silence between two inputs means that the process was not running.
const PAUSE_MIN: Duration = Duration::from_secs(1);
/// How long waiting calls get to finish when the replica is told to stop.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Running,
    Draining { until: Time },
    Exited,
}

/// One replica of one shard.
pub struct Machine {
    config: Config,
    life: Life,
    status: Status,
    /// The longest record that the operations topic takes.
    record_max_bytes: usize,
    table: Table,
    calls: Calls,
    reads: Reads,
    /// The waiting reads are looked at again when the table reaches this offset.
    reads_due: i64,
    appender: Appender,
    follower: Follower,
    monitor: Monitor,
    schedule: Schedule,
    queue: Queue,
    publisher: Publisher,
    context: Context,
}

impl Machine {
    pub fn new(config: Config) -> Self {
        Self {
            life: Life::Running,
            status: Status::Recovering,
            record_max_bytes: 0,
            table: Table::new(config.kind),
            calls: Calls::default(),
            reads: Reads::default(),
            reads_due: i64::MAX,
            appender: Appender::new(Barriers::new(config.kind, config.shard, config.nonce)),
            follower: Follower::default(),
            monitor: Monitor::default(),
            schedule: Schedule::new(config.snapshot_every, -1, -1),
            queue: Queue::new(&config.name),
            publisher: Publisher::new(&config),
            context: Context::default(),
            config,
        }
    }

    /// Takes one input, and returns what the driver has to do. `now` never goes back.
    pub fn step(&mut self, now: Time, input: Input<'_>) -> Drain<'_, Output> {
        let before = self.context.now();
        self.context.begin_step(now);
        if self.life != Life::Exited || matches!(input, Input::Call { .. } | Input::Read { .. }) {
            if now - before > PAUSE_MIN && self.life != Life::Exited {
                self.context.count(Stat::Pause);
                self.follower.distrust(&self.table, &mut self.monitor, &mut self.context);
            }
            match self.handle(input) {
                Ok(()) => self.settle(),
                Err(error) => self.exit(Err(Box::new(error))),
            }
        }
        self.context.end_step()
    }

    pub fn status(&self) -> Status {
        self.status
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// The keys as they are now.
    pub fn view(&self) -> View {
        View::of(&self.table)
    }

    /// The whole state as it is now, in the form that `debug` gives.
    pub fn debug_state(&self) -> Snapshot {
        let (replica, ordering_offset) = (self.config.name.clone(), self.schedule.next_entry() - 1);
        let header = Header { replica, offset: self.table.offset(), ordering_offset, seal: None };
        Snapshot { header, image: self.table.freeze(), detail: Detail::Counters }
    }

    pub fn waiting_calls(&self) -> usize {
        self.calls.len()
    }

    /// How many records were in the log and not applied, when Kafka last said where it ends.
    pub fn lag_records(&self) -> i64 {
        self.monitor.lag_records()
    }

    pub fn stats(&self) -> &Stats {
        self.context.stats()
    }

    #[inline]
    fn handle(&mut self, input: Input<'_>) -> Result<(), Error> {
        let context = &mut self.context;
        match input {
            Input::Start { topic, record_max_bytes } => {
                self.record_max_bytes = record_max_bytes;
                self.follower.start(topic, self.config.start_from, context);
            }
            Input::Tick => self.tick(),
            Input::Stop if self.life == Life::Running => {
                self.life = Life::Draining { until: context.now() + DRAIN_LIMIT }
            }
            Input::Stop => {}
            Input::Abort => self.exit(Ok(())),
            Input::Call { id, request } => {
                if let Some(reply) = self.call(id, request).transpose() {
                    self.context.emit(Output::Reply(id, reply));
                }
            }
            Input::Read { id, freshness } => self.read(id, freshness),
            Input::Cancel(id) => {
                self.calls.cancel(id, context);
                self.reads.cancel(id);
            }
            Input::Loaded(recovered) => self.loaded(recovered)?,
            Input::Fetched(epoch, fetched) => {
                match self.follower.fetched((epoch, fetched), &self.table, &mut self.monitor, context)? {
                    Some(Advance::Apply { offset, record }) => self.apply(offset, record),
                    Some(Advance::PassTo(offset)) => self.pass_to(offset),
                    None => {}
                }
            }
            Input::Span(answer) => self.span_answered(&answer)?,
            Input::Flush => self.appender.flush(self.calls.len(), context),
            Input::Appended { result, record_max_bytes } => {
                self.record_max_bytes = record_max_bytes;
                self.appender.appended(result, context);
            }
            Input::Entries(result) => self.queue.answered(result, context),
            Input::Published { result, bytes } => self.publisher.published(result, bytes, context),
        }
        Ok(())
    }

    /// `None` if the call now waits for its record.
    fn call(&mut self, id: CallId, request: Request<'_>) -> Result<Option<Answer>, Refusal> {
        let context = &mut self.context;
        request.check(self.config.kind, self.config.shard)?;
        if self.status != Status::Serving {
            return Err(Refusal::Unanswered(self.status));
        }
        if let Some(answer) = self.table.answer(request) {
            context.count(Stat::DuplicateCall);
            return Ok(Some(answer));
        }
        // It would make every other call of its batch fail too.
        if request.message_len() > self.record_max_bytes {
            context.count(Stat::CallTooLong);
            return Err(Refusal::TooLong { bytes: request.message_len(), limit_bytes: self.record_max_bytes });
        }
        let (unwritten, unwritten_bytes) = self.appender.backlog();
        let (count, bytes) = (self.calls.len().max(unwritten), self.calls.bytes().max(unwritten_bytes));
        if self.config.waiting_limit.is_reached(count, bytes) {
            context.count(Stat::CallOverloaded);
            return Err(Refusal::Overloaded);
        }
        let record = Bytes::from(request.to_record());
        self.calls.add(id, request.xid(), record.clone(), context.now());
        self.appender.push(record, self.calls.len(), context);
        Ok(None)
    }

    fn read(&mut self, id: CallId, freshness: Freshness) {
        if self.status == Status::Serving {
            self.reads.add((id, freshness), &mut self.appender, &mut self.monitor, &mut self.context);
            return self.advance_reads();
        }
        let will_do = self.has_state() && matches!(freshness, Freshness::LogEnd | Freshness::Any);
        self.context.emit(Output::Ready(id, if will_do { Ok(()) } else { Err(Refusal::NotServing(self.status)) }));
    }

    fn advance_reads(&mut self) {
        self.reads.advance(self.table.offset(), &mut self.appender, &mut self.context);
        self.reads_due = self.reads.next_offset();
    }

    fn tick(&mut self) {
        self.calls.expire(self.status, &mut self.context);
        self.advance_reads();
        // Kafka may come back with another log, and a connection that was cut in silence need not break.
        if self.monitor.is_kafka_away() {
            self.follower.distrust_unless_rereading(&self.table, &mut self.monitor, &mut self.context);
        }
        if self.follower.has_started() {
            self.monitor.tick(self.table.next_offset(), self.status == Status::Serving, self.context.now());
        }
    }

    fn loaded(&mut self, recovered: Result<Box<Recovered>, Error>) -> Result<(), Error> {
        let next = self.table.next_offset();
        let span = match recovered {
            Ok(recovered) => {
                let Recovered { mut table, ordering_offset, span, .. } = *recovered;
                if !table.is_of_same_records(&self.table) {
                    self.schedule = Schedule::new(self.config.snapshot_every, table.offset(), ordering_offset);
                    self.queue.restart_at(self.schedule.next_entry());
                    std::mem::swap(&mut self.table, &mut table);
                    self.follower.drop_state();
                    self.update_status();
                }
                self.context.emit(Output::Discard(Box::new(table)));
                span
            }
            Err(Error::Kafka(error)) if self.has_state() => {
                tracing::warn!("cannot load the state again, and will try once more: {error}");
                self.follower.load_later(&self.monitor);
                return Ok(());
            }
            // No snapshot reaches the log, but our state does. It may be the last copy.
            Err(Error::Gap { missing, .. }) if missing.end <= next => {
                self.context.count(Stat::StateKept);
                missing.end..next
            }
            Err(Error::Gap { topic, missing }) => {
                return Err(Error::Gap { topic, missing: next.max(missing.start)..missing.end });
            }
            Err(error) => return Err(error),
        };
        self.follower.loaded(span, &self.table, &mut self.monitor, &mut self.context);
        Ok(())
    }

    fn span_answered(&mut self, answer: &SpanAnswer) -> Result<(), Error> {
        let context = &mut self.context;
        let progress = Progress {
            next: self.table.next_offset(),
            is_caught_up: self.follower.is_caught_up(),
            do_writes_fail: self.appender.is_failing(),
        };
        let was_kafka_away = self.monitor.is_kafka_away();
        let query = self.monitor.answered(answer, progress, context);
        if self.monitor.is_topic_gone() {
            context.count(Stat::Deleted);
            return Err(Error::Deleted(self.follower.topic().to_owned()));
        }
        // Each rereading ends with a question, so one for each failed answer would never rest.
        if self.monitor.is_kafka_away() && (!was_kafka_away || self.follower.is_partly_reread()) {
            self.follower.distrust(&self.table, &mut self.monitor, context);
        }
        let span = if let SpanAnswer::Covers(span) = answer { Some(span) } else { None };
        if span.is_some() {
            self.appender.probe(context);
        }
        self.follower.note_span((query, span), &self.table, context)?;
        self.reads.note_end(query, span.map(|span| span.end));
        self.advance_reads();
        Ok(())
    }

    fn apply(&mut self, offset: i64, record: &[u8]) {
        self.pass_to(offset);
        let Self { table, calls, appender, reads_due, context, .. } = self;
        let mut is_junk = true;
        table.apply(offset, record, |table, request, effect| {
            is_junk = false;
            calls.resolve(request, record, table, context);
            if request.client != BARRIER_CLIENT {
                return context.count(stat_of(effect));
            }
            context.count(Stat::BarrierRecord);
            appender.note_barrier(record, context);
            *reads_due = offset;
        });
        context.add(Stat::JunkRecord, is_junk.into());
        self.reach();
    }

    /// Passes the offsets before `offset` that Kafka did not deliver. They have their turns too.
    #[inline]
    fn pass_to(&mut self, offset: i64) {
        while self.table.next_offset() < offset {
            self.context.count(Stat::UndeliveredOffsets);
            self.table.pass(self.schedule.next_turn().min(offset - 1));
            self.reach();
        }
    }

    /// The table has moved on to a new offset.
    #[inline]
    fn reach(&mut self) {
        let offset = self.table.offset();
        if let Some(entry) = self.schedule.reach(offset)
            && self.queue.pass(entry)
        {
            match self.follower.is_live() {
                true => self.publisher.take_turn(entry, &self.table, &mut self.context),
                false => self.context.count(Stat::TurnInReplay),
            }
        }
        self.follower.reach(&self.table);
        if offset >= self.reads_due {
            self.advance_reads();
        }
    }

    /// Does what follows from the parts' new states, whichever input brought them about.
    #[inline]
    fn settle(&mut self) {
        if self.life == Life::Exited {
            return;
        }
        if self.follower.is_live() {
            self.queue.refill_if_due(&mut self.context);
        }
        self.monitor.ask_if_due(self.table.next_offset(), &mut self.context);
        self.update_status();
        if matches!(self.life, Life::Draining { until } if self.calls.len() == 0 || self.context.now() >= until) {
            self.context.count(Stat::Drained);
            self.exit(Ok(()));
        }
    }

    fn exit(&mut self, result: Result<(), Box<Error>>) {
        self.life = Life::Exited;
        self.update_status();
        self.context.emit(Output::Exit(result));
    }

    /// Whether the table holds a state that may be shown, however old.
    fn has_state(&self) -> bool {
        self.follower.is_caught_up() && self.life != Life::Exited
    }

    /// What keeps the replica from serving, apart from having been told to stop.
    #[inline]
    fn trouble(&self) -> Option<Status> {
        if self.monitor.is_kafka_away() {
            Some(Status::KafkaAway)
        } else if !self.has_state() || !self.queue.has_tried() {
            Some(Status::Recovering)
        } else if self.appender.is_failing() {
            Some(Status::WritesFail)
        } else {
            self.monitor.is_behind().then_some(Status::Behind)
        }
    }

    #[inline]
    fn update_status(&mut self) {
        let trouble = self.trouble();
        let status = if self.life == Life::Running { trouble.unwrap_or(Status::Serving) } else { Status::Stopping };
        if std::mem::replace(&mut self.status, status) != status {
            self.context.emit(Output::Health(status));
            match status {
                Status::Serving => tracing::info!("serving from offset {}", self.table.offset()),
                _ => self.reads.abandon_all(status, self.has_state(), &mut self.context),
            }
        }
        // Waiting calls fail unless their records can still be expected back.
        if trouble.is_some() {
            self.calls.abandon_all(status, &mut self.context);
            self.appender.discard();
        }
    }
}

fn stat_of(effect: Effect) -> Stat {
    let Effect::Ran(result) = effect else { return Stat::DuplicateRecord };
    match result.outcome {
        Outcome::Applied | Outcome::NotFound => Stat::AppliedRecord,
        Outcome::BelowZero => Stat::BelowZeroRecord,
        Outcome::Overflow => Stat::OverflowRecord,
        Outcome::Unspecified | Outcome::Stale => Stat::ReadRecord,
    }
}
