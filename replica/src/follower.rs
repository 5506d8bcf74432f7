//! Reads the operations topic, applies it, and answers the calls that waited for it.
//!
//! It never applies a record unless that is the next of the same log. After anything that could hide a change of log
//! (a broken connection, a new topic id, a pause of this process) it reads its last records again first.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kafkatable::{
    BARRIER_CLIENT,
    snapshot::{Anchor, Stretch},
};
use kafkatable_kafka::{Cluster, ClusterLog, Event, Reader, Reading};
use kafkatable_log::{Record, Topic, Topics};

use crate::{
    Error, StartFrom,
    calls::Reply,
    shared::{Core, Shared, Status},
    snapshots::{publisher::Turns, recovery, schedule::Schedule},
    table::{Answer, Effect},
};

const POLL: Duration = Duration::from_millis(100);
/// A longer silence between two polls means that this process was not running.
const PAUSE_MIN: Duration = Duration::from_secs(1);
/// Answers are handed over together, when no record is ready or after this many.
const RECORDS_PER_HANDOVER: usize = 1024;
const WITNESS: &str = "this replica";

pub struct Follower {
    reader: Reader,
    applier: Applier,
}

/// What the reader has to do next.
enum Step {
    Continue,
    Recheck,
    Reposition,
}

/// Records that have been applied, and that must come a second time before any other is.
#[derive(Clone, Copy)]
struct Reread {
    applied: Stretch,
    last_offset: i64,
    /// As much of them as has come.
    seen: Stretch,
}

struct Applier {
    shared: Arc<Shared>,
    cluster: Arc<Cluster>,
    topics: Topics,
    turns: Turns,
    expected: Option<Reread>,
    /// Where the log started when that was last asked.
    log_start: i64,
    /// Offsets below this are replayed: their turns publish nothing.
    replay_end: i64,
    replaying: bool,
    answered: Vec<(Reply, Answer)>,
    records_since_handover: usize,
    barrier_returned: bool,
}

impl Follower {
    /// Loads the state to start from.
    pub fn recover(shared: Arc<Shared>, cluster: Arc<Cluster>, topics: Topics, turns: Turns) -> Result<Self, Error> {
        let reader = Reader::new(cluster.settings(), Reading::Follow)?;
        let start_from = shared.config.start_from;
        let applier = Applier {
            shared,
            cluster,
            topics,
            turns,
            expected: None,
            log_start: 0,
            replay_end: 0,
            replaying: true,
            answered: Vec::new(),
            records_since_handover: 0,
            barrier_returned: false,
        };
        let mut follower = Self { reader, applier };
        follower.load(start_from)?;
        Ok(follower)
    }

    pub fn run(mut self) -> Result<(), Error> {
        let status = self.applier.shared.status.subscribe();
        let mut polled = Instant::now();
        loop {
            let wait = if self.applier.records_since_handover > 0 { Duration::ZERO } else { POLL };
            let step = self.reader.poll(wait, |event| {
                let was_paused = std::mem::replace(&mut polled, Instant::now()) + PAUSE_MIN < polled;
                let was_cut_off = matches!(event, Event::Idle) && *status.borrow() == Status::KafkaAway;
                match event {
                    Event::OutOfRange | Event::Failed(_) => self.applier.handle(event),
                    _ if was_paused || (was_cut_off && self.applier.expected.is_none()) => Ok(Step::Recheck),
                    _ => self.applier.handle(event),
                }
            })?;
            match step {
                Step::Continue => continue,
                Step::Recheck => self.seek(true)?,
                Step::Reposition => self.reposition()?,
            }
            polled = Instant::now();
        }
    }

    fn load(&mut self, from: StartFrom) -> Result<(), Error> {
        let Applier { shared, cluster, topics, .. } = &self.applier;
        let mut log = ClusterLog::new(cluster, topics.clone());
        let start = recovery::find_start(&mut log, from, Some(shared.config.snapshot_every))?;
        let mut core = shared.core.lock();
        core.schedule = Schedule::new(shared.config.snapshot_every, start.table.offset(), start.ordering_offset);
        core.table = start.table;
        drop(core);
        (self.applier.replay_end, self.applier.replaying) = (start.log_end, true);
        self.seek(false)?;
        self.applier.hand_over();
        Ok(())
    }

    /// Reads on after the last offset applied, or from the last records applied if those are to be checked.
    fn seek(&mut self, check: bool) -> Result<(), Error> {
        let core = self.applier.shared.core.lock();
        let last = core.table.last_records(self.applier.log_start).zip(core.table.anchor()).filter(|_| check);
        self.applier.expected = last.map(|(applied, anchor)| Reread {
            applied,
            last_offset: anchor.offset,
            seen: Stretch::empty(applied.start),
        });
        let offset = self.applier.expected.map_or(core.table.offset() + 1, |reread| reread.applied.start);
        drop(core);
        Ok(self.reader.seek(self.applier.topics.name(Topic::Operations), offset)?)
    }

    /// The offset that was asked for is not in the log: finds out why.
    fn reposition(&mut self) -> Result<(), Error> {
        self.applier.hand_over();
        let topic = self.applier.topics.name(Topic::Operations).to_owned();
        let Ok(span) = self.applier.cluster.span(&topic) else { return self.seek(true) };
        let next = self.applier.shared.core.lock().table.offset() + 1;
        self.applier.log_start = span.start;
        if span.end < next {
            return Err(Error::Truncated { topic, missing: span.end..next, witness: WITNESS.to_owned() });
        }
        if span.start <= next {
            return self.seek(true);
        }
        tracing::warn!(
            "offsets {next} to {} were trimmed before they were read; looking for a snapshot",
            span.start - 1
        );
        self.applier.shared.update(|condition| condition.caught_up = false);
        self.applier.shared.queue.leave();
        self.load(StartFrom::Newest).map_err(|error| match error {
            Error::Gap { topic, missing } => Error::Gap { topic, missing: next.max(missing.start)..missing.end },
            other => other,
        })
    }
}

impl Applier {
    fn handle(&mut self, event: Event<'_>) -> Result<Step, Error> {
        match (event, self.expected) {
            (Event::Record(record), Some(expected)) => self.confirm(record, expected)?,
            (Event::Record(record), None) => {
                self.apply(record);
                self.records_since_handover += 1;
                if self.records_since_handover < RECORDS_PER_HANDOVER {
                    return Ok(Step::Continue);
                }
            }
            (Event::End(end), None) => pass_before(&mut self.shared.core.lock(), &self.turns, self.replay_end, end),
            (Event::End(_) | Event::OutOfRange, _) => return Ok(Step::Reposition),
            (Event::Disturbed(reason), None) => {
                tracing::debug!("reading was disturbed: {reason}");
                return Ok(Step::Recheck);
            }
            // The records that have come again so far could be of one log, and the rest of another.
            (Event::Disturbed(_), Some(Reread { seen, .. })) if seen != Stretch::empty(seen.start) => {
                return Ok(Step::Recheck);
            }
            (Event::Replaced, _) => return Ok(Step::Recheck),
            (Event::Disturbed(_) | Event::Idle, _) => {}
            (Event::Failed(error), _) => return Err(error.into()),
        }
        self.hand_over();
        Ok(Step::Continue)
    }

    fn confirm(&mut self, record: Record<'_>, mut expected: Reread) -> Result<(), Error> {
        expected.seen.add(Anchor::of(record.offset, record.bytes()));
        if record.offset < expected.last_offset {
            self.expected = Some(expected);
            return Ok(());
        }
        let topic = self.topics.name(Topic::Operations);
        if expected.seen != expected.applied {
            return Err(Error::OtherLog {
                topic: topic.to_owned(),
                offset: expected.last_offset,
                witness: WITNESS.to_owned(),
            });
        }
        self.expected = None;
        // What was written meanwhile is a replay: its snapshots would come after newer ones.
        if let Ok(span) = self.cluster.span_within(topic, POLL) {
            (self.replay_end, self.replaying) = (span.end, true);
            self.shared.queue.leave();
        }
        Ok(())
    }

    fn apply(&mut self, record: Record<'_>) {
        let Self { shared, turns, replay_end, answered, barrier_returned, .. } = self;
        let core = &mut *shared.core.lock();
        pass_before(core, turns, *replay_end, record.offset);
        let effect = core.table.apply(record.offset, record.bytes());
        shared.metrics.count(effect);
        if let Effect::Ran(request, _) | Effect::Duplicate(request) = effect {
            core.calls.resolve(request, &core.table, answered);
            *barrier_returned |= request.client == BARRIER_CLIENT && core.barriers.note(record.bytes());
        }
        take_turn(core, turns, *replay_end);
    }

    fn hand_over(&mut self) {
        self.records_since_handover = 0;
        if !self.answered.is_empty() {
            // One wake-up for all. Woken by each, a server that shares this core would send them one at a time.
            let answered = std::mem::take(&mut self.answered);
            self.shared.server.spawn(async { answered.into_iter().for_each(|(reply, answer)| _ = reply.send(answer)) });
        }
        if std::mem::take(&mut self.barrier_returned) {
            self.shared.update(|condition| condition.write_failed = false);
        }
        self.shared.feed.ring();
        if self.replaying {
            let core = self.shared.core.lock();
            let (offset, next_entry) = (core.table.offset(), core.schedule.next_entry());
            drop(core);
            if offset + 1 >= self.replay_end {
                self.replaying = false;
                self.shared.queue.enter(next_entry);
                self.shared.update(|condition| condition.caught_up = true);
            }
        }
    }
}

/// Passes the offsets before `offset` that Kafka did not deliver. They have their turns too.
fn pass_before(core: &mut Core, turns: &Turns, replay_end: i64, offset: i64) {
    while core.table.offset() + 1 < offset {
        core.table.pass(core.schedule.next_turn().min(offset - 1));
        take_turn(core, turns, replay_end);
    }
}

fn take_turn(core: &mut Core, turns: &Turns, replay_end: i64) {
    let offset = core.table.offset();
    if let Some(entry) = core.schedule.reach(offset).filter(|_| offset >= replay_end) {
        turns.take(entry, &core.table);
    }
}
