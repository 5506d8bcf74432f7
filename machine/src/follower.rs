//! Decides which fetched records may be applied, and where to read.
//!
//! A record is applied only if it is the next one of the same log. Kafka can come back with another log without saying
//! so, after an unclean election or when a topic was made anew. So after anything that could hide such a change (a
//! broken connection, a new topic id, a pause of this process):
//! 1. The reader goes back to the last records that were applied.
//! 2. They are hashed as they come again. If the hash differs, the replica stops.
//! 3. If the connection breaks in between, it starts over, since the two halves could be of two logs.

use std::ops::Range;

use kafkatable_protocol::snapshot::{Anchor, Stretch};

use crate::{
    Epoch, Error, Fetched, Output, StartFrom, Stat, Table,
    context::Context,
    monitor::{Monitor, Query},
};

const WITNESS: &str = "this replica";

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Unstarted,
    Loading,
    Following,
    /// The records that were `applied` up to `last_offset` must come again. `seen` is as much of them as has come.
    Rereading {
        applied: Stretch,
        last_offset: i64,
        seen: Stretch,
    },
    /// An offset was not in the log. The answer to this question, or to a later one, will tell why.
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
}

impl Follower {
    pub fn is_caught_up(&self) -> bool {
        self.is_caught_up
    }

    /// Whether what is applied now is new, so that its turns count.
    pub fn is_live(&self) -> bool {
        self.is_caught_up && self.replay.is_none()
    }

    /// Whether a state has ever been loaded.
    pub fn has_started(&self) -> bool {
        self.epoch != Epoch::default()
    }

    pub fn topic(&self) -> &str {
        &self.topic
    }

    pub fn load(&mut self, from: StartFrom, context: &mut Context) {
        (self.phase, self.replay, self.is_caught_up) = (Phase::Loading, None, false);
        context.emit(Output::Load(from));
    }

    /// `table` has been loaded, and is to replay the log up to `log_end`.
    pub fn loaded(&mut self, topic: String, log_end: i64, table: &Table, context: &mut Context) {
        assert!(matches!(self.phase, Phase::Loading), "no state was asked for");
        (self.topic, self.replay) = (topic, Some(Replay::Until(log_end)));
        self.seek(Phase::Following, table.next_offset(), context);
        self.reach(table);
    }

    /// Ends a replay that the table has come to the end of.
    #[inline]
    pub fn reach(&mut self, table: &Table) {
        if matches!(self.replay, Some(Replay::Until(end)) if table.next_offset() >= end) {
            (self.replay, self.is_caught_up) = (None, true);
        }
    }

    /// The log may have changed. Nothing more is applied until it has proved to be the same.
    pub fn distrust(&mut self, table: &Table, context: &mut Context) {
        match self.phase {
            Phase::Following => self.reread(table, context),
            Phase::Rereading { applied, seen, .. } if seen != Stretch::empty(applied.start) => {
                context.count(Stat::RereadRestarted);
                self.reread(table, context);
            }
            _ => {}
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
        match (self.phase, fetched) {
            (Phase::Unstarted | Phase::Loading | Phase::Locating(_), _) => context.count(Stat::StaleFetch),
            _ if epoch != self.epoch => context.count(Stat::StaleFetch),
            (Phase::Following, Fetched::Record { offset, value }) if offset >= table.next_offset() => {
                return Ok(Some(Advance::Apply { offset, record: value }));
            }
            (Phase::Following, Fetched::End(end)) => return Ok(Some(Advance::PassTo(end))),
            (Phase::Following, Fetched::Record { .. }) | (_, Fetched::Replaced) => self.reread(table, context),
            (_, Fetched::Disturbed) => self.distrust(table, context),
            (_, Fetched::OutOfRange | Fetched::End(_)) => self.phase = Phase::Locating(monitor.ask_soon()),
            (Phase::Rereading { applied, last_offset, mut seen }, Fetched::Record { offset, value }) => {
                seen.add(Anchor::of(offset, value));
                self.phase = Phase::Rereading { applied, last_offset, seen };
                if offset >= last_offset {
                    self.confirm(seen == applied, last_offset, monitor, context)?;
                }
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
        if matches!(self.replay, Some(Replay::UntilAnswer(wanted)) if wanted <= query) {
            self.replay = Some(Replay::Until(span.map_or(0, |span| span.end)));
            self.reach(table);
        }
        match (self.phase, span) {
            (Phase::Locating(wanted), Some(span)) if wanted <= query => self.locate(span, table, context),
            _ => Ok(()),
        }
    }

    fn confirm(
        &mut self,
        is_same: bool,
        last_offset: i64,
        monitor: &mut Monitor,
        context: &mut Context,
    ) -> Result<(), Error> {
        if !is_same {
            context.count(Stat::OtherLog);
            return Err(Error::OtherLog { topic: self.topic.clone(), offset: last_offset, witness: WITNESS.into() });
        }
        context.count(Stat::Reread);
        self.phase = Phase::Following;
        // What was written meanwhile is a replay. The one after a load keeps its end, which decides when serving begins.
        if self.is_caught_up {
            self.replay = Some(Replay::UntilAnswer(monitor.ask_soon()));
        }
        Ok(())
    }

    fn locate(&mut self, span: &Range<i64>, table: &Table, context: &mut Context) -> Result<(), Error> {
        let next = table.next_offset();
        self.log_start = span.start;
        if span.end < next {
            context.count(Stat::Truncated);
            let (topic, witness) = (self.topic.clone(), WITNESS.to_owned());
            return Err(Error::Truncated { topic, missing: span.end..next, witness });
        }
        if span.start <= next {
            context.count(Stat::Relocated);
            self.reread(table, context);
        } else {
            let last = span.start - 1;
            tracing::warn!("offsets {next} to {last} were trimmed before they were read; looking for a snapshot");
            context.count(Stat::JumpedToSnapshot);
            self.load(StartFrom::Newest, context);
        }
        Ok(())
    }

    /// Reads the last records again, as far back as the log still has them.
    fn reread(&mut self, table: &Table, context: &mut Context) {
        match table.last_records(self.log_start).zip(table.anchor()) {
            Some((applied, last)) => {
                let phase = Phase::Rereading { applied, last_offset: last.offset, seen: Stretch::empty(applied.start) };
                self.seek(phase, applied.start, context);
            }
            None => self.seek(Phase::Following, table.next_offset(), context),
        }
    }

    fn seek(&mut self, phase: Phase, offset: i64, context: &mut Context) {
        (self.phase, self.epoch) = (phase, Epoch(self.epoch.0 + 1));
        context.emit(Output::Seek(self.epoch, offset));
    }
}
