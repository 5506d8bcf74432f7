//! Asks Kafka for the log's end three to five times a second, and judges from the answers whether Kafka is there and
//! whether the replica keeps up. The driver puts the question to several brokers, so even an idle replica learns of a
//! new leader.

use std::time::Duration;

use crate::{
    Output, SpanAnswer, Stat, Time,
    context::Context,
    lag::{BEHIND_AFTER, Lag, Stall},
};

const INTERVAL: Duration = Duration::from_millis(200);
/// While records keep coming Kafka is plainly there, and the question is asked only this often, to measure the lag.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
/// A broker that has just started may deny a topic for a moment.
const GONE_AFTER: Duration = Duration::from_secs(1);

/// Questions are numbered in the order in which they are asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Query(u64);

/// What the monitor has to know of the replica.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The next offset to apply.
    pub next: i64,
    pub is_caught_up: bool,
    pub do_writes_fail: bool,
}

#[derive(Default)]
pub struct Monitor {
    /// The last question.
    query: Query,
    /// While that is open, the next offset to apply when it was asked.
    asked_at: Option<i64>,
    is_urgent: bool,
    answered: Time,
    /// The next offset to apply, and since when that has been so.
    unchanged: (i64, Time),
    denied_since: Option<Time>,
    is_kafka_away: bool,
    lag: Lag,
    stall: Stall,
    lag_records: i64,
}

impl Monitor {
    pub fn is_kafka_away(&self) -> bool {
        self.is_kafka_away
    }

    pub fn is_behind(&self) -> bool {
        self.lag.is_behind()
    }

    pub fn lag_records(&self) -> i64 {
        self.lag_records
    }

    /// Whether the topic has been denied for too long to be there.
    pub fn is_topic_gone(&self) -> bool {
        self.denied_since.is_some_and(|since| self.answered - since > GONE_AFTER)
    }

    /// Has a new question asked as soon as none is open, and returns its number.
    pub fn ask_soon(&mut self) -> Query {
        self.is_urgent = true;
        self.next_query()
    }

    pub fn next_query(&self) -> Query {
        Query(self.query.0 + 1)
    }

    pub fn tick(&mut self, next: i64, is_serving: bool, now: Time) {
        if self.unchanged.0 != next {
            self.unchanged = (next, now);
        }
        let is_busy = is_serving && now - self.unchanged.1 < INTERVAL;
        let interval = if is_busy { BUSY_INTERVAL } else { INTERVAL };
        self.is_urgent |= self.asked_at.is_none() && (self.is_kafka_away || now - self.answered >= interval);
    }

    #[inline]
    pub fn ask_if_due(&mut self, next: i64, context: &mut Context) {
        if self.is_urgent && self.asked_at.is_none() {
            (self.query, self.asked_at, self.is_urgent) = (self.next_query(), Some(next), false);
            context.emit(Output::AskSpan);
        }
    }

    /// Returns which question this answers.
    pub fn answered(&mut self, answer: &SpanAnswer, progress: Progress, context: &mut Context) -> Query {
        let (asked_at, now) = (self.asked_at.take().expect("no question was open"), context.now());
        let Progress { next, is_caught_up, do_writes_fail } = progress;
        let (end, error) = match answer {
            SpanAnswer::Covers(span) => (Some(span.end), None),
            SpanAnswer::Failed(error) | SpanAnswer::Denied(error) => (None, Some(error)),
        };
        self.answered = now;
        self.denied_since = matches!(answer, SpanAnswer::Denied(_)).then(|| self.denied_since.unwrap_or(now));
        self.lag_records = end.map_or(self.lag_records, |end| (end - next).max(0));

        // Records that keep coming show that Kafka is there, only slow.
        let failure = error.filter(|_| next == asked_at);
        match (std::mem::replace(&mut self.is_kafka_away, failure.is_some()), failure) {
            (false, Some(error)) => {
                tracing::warn!("Kafka is away, and calls fail until it is back: {error}");
                context.count(Stat::KafkaAway);
            }
            (true, None) => tracing::info!("Kafka is back"),
            _ => {}
        }

        // A log that ends before what was applied is another one. A reader that is stuck at the old one does not notice,
        // so this counts as an end that it has yet to reach.
        let end = end.map(|end| if end < asked_at { i64::MAX } else { end });

        // Neither a replay nor the time for which Kafka was away counts as lag.
        let was_behind = self.is_behind();
        match is_caught_up && !self.is_kafka_away {
            true => self.lag.note(next, end, now),
            false => self.lag = Lag::default(),
        }
        if self.is_behind() && !was_behind {
            tracing::warn!("this replica is over {BEHIND_AFTER:?} behind the log, and calls fail until it catches up");
            context.count(Stat::Behind);
        }

        let expects_records = end.is_some_and(|end| end > next || do_writes_fail);
        if self.stall.is_time_to_reconnect(next, expects_records, now) {
            tracing::warn!("no record has come since offset {}; connecting to Kafka anew", next - 1);
            context.count(Stat::Reconnect);
            context.emit(Output::Reconnect);
        }
        self.query
    }
}
