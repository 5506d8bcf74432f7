//! Decides which fetched records may be applied, and where to read.
//!
//! A record is applied only if it is the next one of the same log. Kafka can come back with another log without saying
//! so, after an unclean election or when a topic was made anew. So after anything that could hide such a change (a
//! broken connection, a new topic id, a pause of this process):
//! 1. The reader goes back to the last records that were applied.
//! 2. They are hashed as they come again. If the hash differs, the replica stops.
//! 3. If the connection breaks in between, it starts over, since the two halves could be of two logs.
//!
//! If those records have all been trimmed, as in a table that has just been restored, nothing ties the state to the
//! log. Then the replica loads its state again, as a restart would. Calls wait meanwhile, and it
//! stops serving only if that gives another state.

use std::{ops::Range, time::Duration};

use kafkatable_protocol::{
    restore_mark,
    snapshot::{Anchor, Stretch},
};

use crate::{
    Epoch, Error, Fetched, Output, StartFrom, Stat, Table, Time,
    context::Context,
    monitor::{Monitor, Query},
};

const WITNESS: &str = "this replica";
const RELOCATE_PAUSE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Unstarted,
    /// `is_distrusted` if the log may have changed since the loading began.
    Loading {
        is_distrusted: bool,
    },
    Following,
    /// The records that were `applied` must come again, and no others. `seen` is as much as has come.
    Rereading {
        applied: Stretch,
        seen: Stretch,
    },
    /// The answer to this question, or to a later one, will tell which offsets the log still has.
    Locating(Query),
}

/// A replay publishes no snapshot, since that would come after newer ones, and adds no ordering entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Replay {
    /// It ends where the answer to this question says that the log ends.
    UntilAnswer(Query),
    Until(i64),
}

/// What the table may do with something that was fetched.
pub enum Advance<'a> {
    Apply {
        offset: i64,
        record: &'a [u8],
    },
    /// Kafka delivers no further record before this offset.
    PassTo(i64),
}

#[derive(Default)]
pub struct Follower {
    phase: Phase,
    epoch: Epoch,
    replay: Option<Replay>,
    /// Whether the replay after the last load is over.
    is_caught_up: bool,
    /// The operations topic's name, for messages.
    topic: String,
    /// Where the log started when that was last asked.
    log_start: i64,
    /// When the last question about missing offsets was answered.
    located: Option<Time>,
    /// How the last state was loaded, and its offset.
    origin: (StartFrom, i64),
}

impl Follower {
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// Whether what is applied now is new, so that its turns count.
    pub fn is_live(&self) -> bool {
        self.is_caught_up && self.replay.is_none()
    }

    pub fn start(&mut self, topic: String, from: StartFrom, context: &mut Context) {
        assert!(matches!(self.phase, Phase::Unstarted), "the replica has started already");
        self.topic = topic;
        self.load(from, context);
    }

    /// The state is about to be replaced, so there is none to show until the replay after that is over.
    pub fn drop_state(&mut self) {
        (self.replay, self.is_caught_up) = (None, false);
    }

    /// Kafka went away while the state was loaded again. The next regular question begins another try.
    pub fn load_later(&mut self, monitor: &Monitor) {
        self.phase = Phase::Locating(monitor.next_query());
    }

    pub fn has_started(&self) -> bool {
        !matches!(self.phase, Phase::Unstarted)
    }

    /// Whether some of the last records have come again, and the rest is still to come.
    pub fn is_partly_reread(&self) -> bool {
        matches!(self.phase, Phase::Rereading { applied, seen } if seen != Stretch::empty(applied.start))
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    fn load(&mut self, from: StartFrom, context: &mut Context) {
        self.phase = Phase::Loading { is_distrusted: false };
        self.origin.0 = from;
        context.emit(Output::Load(from));
    }

    /// `table` is the state to go on from, in a log that covered `span` a moment ago.
    pub fn loaded(&mut self, span: Range<i64>, table: &Table, monitor: &mut Monitor, context: &mut Context) {
        let Phase::Loading { is_distrusted } = self.phase else { panic!("no state was asked for") };
        (self.log_start, self.replay, self.origin.1) = (span.start, Some(Replay::Until(span.end)), table.offset());
        // Loading takes a while, and the reader would not hear of a change in that time.
        if is_distrusted || table.last_records(span.start).is_some() {
            self.reread(table, monitor, context);
        } else {
            // If its last record has been trimmed, the offsets from there to its own must still have none.
            let start = if table.anchor().is_some() { span.start } else { table.next_offset() };
            self.seek_back(Stretch::empty(start), table, context);
        }
        self.reach(table);
    }

    /// Ends a replay that the table has come to the end of.
    #[inline]
    pub fn reach(&mut self, table: &Table) {
        if matches!((self.replay, self.phase), (Some(Replay::Until(end)), Phase::Following) if table.next_offset() >= end)
        {
            (self.replay, self.is_caught_up) = (None, true);
        }
    }

    /// The log may have changed, and what has been fetched may be from before that. Nothing more is applied until the
    /// log has proved to be the same.
    pub fn distrust(&mut self, table: &Table, monitor: &mut Monitor, context: &mut Context) {
        match self.phase {
            Phase::Unstarted | Phase::Locating(_) => {}
            Phase::Loading { .. } => self.phase = Phase::Loading { is_distrusted: true },
            Phase::Following => self.reread(table, monitor, context),
            Phase::Rereading { .. } => {
                context.count(Stat::RereadRestarted);
                self.reread(table, monitor, context);
            }
        }
    }

    /// The same, but a rereading that is under way may finish, however long it takes.
    pub fn distrust_unless_rereading(&mut self, table: &Table, monitor: &mut Monitor, context: &mut Context) {
        if !matches!(self.phase, Phase::Rereading { .. }) {
            self.distrust(table, monitor, context);
        }
    }

    #[inline]
    pub fn fetched<'a>(
        &mut self,
        (epoch, fetched): (Epoch, Fetched<'a>),
        table: &Table,
        monitor: &mut Monitor,
        context: &mut Context,
    ) -> Result<Option<Advance<'a>>, Error> {
        let next = table.next_offset();
        match (self.phase, fetched) {
            (Phase::Unstarted | Phase::Loading { .. } | Phase::Locating(_), _) => context.count(Stat::StaleFetch),
            _ if epoch != self.epoch => context.count(Stat::StaleFetch),
            // A restore is under way, and the state before its mark is not the empty one.
            (Phase::Following, Fetched::Record { offset: 0, value }) if next == 0 && restore_mark::is_in(value) => {
                return Err(Error::Gap { topic: self.topic.clone(), missing: 0..1 });
            }
            (Phase::Following, Fetched::Record { offset, value }) if offset >= next => {
                return Ok(Some(Advance::Apply { offset, record: value }));
            }
            (Phase::Following, Fetched::End(end)) => return Ok(Some(Advance::PassTo(end))),
            (Phase::Rereading { .. }, Fetched::Disturbed) if !self.is_partly_reread() => {}
            (Phase::Following, Fetched::Record { .. }) | (_, Fetched::Disturbed | Fetched::Replaced) => {
                self.distrust(table, monitor, context);
            }
            // The last offsets that were passed had no records, and they still have none.
            (Phase::Rereading { applied, seen }, Fetched::Record { offset, .. } | Fetched::End(offset))
                if offset >= next =>
            {
                self.confirm(seen == applied, table, monitor, context)?;
                return self.fetched((epoch, fetched), table, monitor, context);
            }
            (Phase::Rereading { applied, mut seen }, Fetched::Record { offset, value }) => {
                seen.add(Anchor::of(offset, value));
                self.phase = Phase::Rereading { applied, seen };
                if offset == table.offset() {
                    self.confirm(seen == applied, table, monitor, context)?;
                }
            }
            // A reader at a deposed leader can keep lacking offsets that the log has, so only the first time is urgent.
            (_, Fetched::OutOfRange | Fetched::End(_)) => {
                let is_repeat = self.located.is_some_and(|located| context.now() - located < RELOCATE_PAUSE);
                self.phase = Phase::Locating(if is_repeat { monitor.next_query() } else { monitor.ask_soon() });
            }
        }
        Ok(None)
    }

    /// Kafka has answered `query`, with the offsets that the log covers or with none.
    pub fn note_span(
        &mut self,
        (query, span): (Query, Option<&Range<i64>>),
        table: &Table,
        context: &mut Context,
    ) -> Result<(), Error> {
        self.replay = match (self.replay, span) {
            (Some(Replay::UntilAnswer(wanted)), _) if wanted <= query => {
                Some(Replay::Until(span.map_or(0, |span| span.end)))
            }
            // A log that has lost records which this replica never saw may not reach its earlier end again.
            (Some(Replay::Until(end)), Some(span)) => Some(Replay::Until(end.min(span.end))),
            (replay, _) => replay,
        };
        self.reach(table);
        match (self.phase, span) {
            (Phase::Locating(wanted), Some(span)) if wanted <= query => self.locate(span, table, context),
            _ => Ok(()),
        }
    }

    fn confirm(
        &mut self,
        is_same: bool,
        table: &Table,
        monitor: &mut Monitor,
        context: &mut Context,
    ) -> Result<(), Error> {
        if !is_same {
            context.count(Stat::OtherLog);
            return Err(Error::OtherLog { topic: self.topic.clone(), offset: table.offset(), witness: WITNESS.into() });
        }
        context.count(Stat::Reread);
        self.phase = Phase::Following;
        // What was written meanwhile is a replay. The one after a load keeps its end, which decides when serving begins.
        if self.is_caught_up {
            self.replay = Some(Replay::UntilAnswer(monitor.ask_soon()));
        }
        self.reach(table);
        Ok(())
    }

    fn locate(&mut self, span: &Range<i64>, table: &Table, context: &mut Context) -> Result<(), Error> {
        let next = table.next_offset();
        (self.log_start, self.located) = (span.start, Some(context.now()));
        if span.end < next {
            context.count(Stat::Truncated);
            let (topic, witness) = (self.topic.clone(), WITNESS.to_owned());
            return Err(Error::Truncated { topic, missing: span.end..next, witness });
        }
        if let Some(applied) = table.last_records(span.start) {
            context.count(Stat::Relocated);
            self.seek_back(applied, table, context);
        } else if span.start > next {
            let last = span.start - 1;
            tracing::warn!("offsets {next} to {last} were trimmed before they were read; looking for a snapshot");
            context.count(Stat::JumpedToSnapshot);
            self.drop_state();
            self.load(StartFrom::Newest, context);
        } else {
            tracing::info!("no record ties this replica's state to the log; loading the state again");
            context.count(Stat::Reloaded);
            // The operator may have chosen the snapshot, to bypass a wrong one.
            self.load(if self.origin.1 == table.offset() { self.origin.0 } else { StartFrom::Newest }, context);
        }
        Ok(())
    }

    /// Reads the last records again, as far back as the log still has them.
    fn reread(&mut self, table: &Table, monitor: &mut Monitor, context: &mut Context) {
        match table.last_records(self.log_start) {
            Some(applied) => self.seek_back(applied, table, context),
            None => self.phase = Phase::Locating(monitor.ask_soon()),
        }
    }

    fn seek_back(&mut self, applied: Stretch, table: &Table, context: &mut Context) {
        let phase = match applied.start == table.next_offset() {
            true => Phase::Following,
            false => Phase::Rereading { applied, seen: Stretch::empty(applied.start) },
        };
        self.seek(phase, applied.start, context);
    }

    fn seek(&mut self, phase: Phase, offset: i64, context: &mut Context) {
        (self.phase, self.epoch) = (phase, Epoch(self.epoch.0 + 1));
        context.emit(Output::Seek(self.epoch, offset));
    }
}
