//! Decides from the log's confirmed end and the offset applied whether this replica keeps up.

use std::time::Duration;

use crate::Time;

/// A replica is behind once a record has been in the log for this long without being applied.
pub const BEHIND_AFTER: Duration = Duration::from_secs(5);
/// It keeps up again when it applies a record within this time, so that it does not change back and forth.
const CURRENT_WITHIN: Duration = Duration::from_secs(1);
/// How long nothing may be applied before the connections are made anew. The wait doubles while that does not help.
const PATIENCE_MIN: Duration = Duration::from_secs(3);
const PATIENCE_MAX: Duration = Duration::from_secs(12);

#[derive(Default)]
pub struct Lag {
    /// The oldest end of the log that has not been reached, and when it was seen.
    pending: Option<(i64, Time)>,
    is_behind: bool,
}

impl Lag {
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// `next` is the next offset to apply, and `end` the end of the log if it could be confirmed.
    pub fn note(&mut self, next: i64, end: Option<i64>, now: Time) {
        // A log that has lost records which this replica never saw may not reach its earlier end again.
        if let Some(((pending, _), end)) = self.pending.as_mut().zip(end) {
            *pending = end.min(*pending);
        }
        if let Some((_, seen)) = self.pending.take_if(|(pending, _)| *pending <= next) {
            self.is_behind &= now - seen > CURRENT_WITHIN;
        }
        match (self.pending, end) {
            (Some((_, seen)), _) => self.is_behind |= now - seen >= BEHIND_AFTER,
            (None, Some(end)) if end > next => self.pending = Some((end, now)),
            (None, Some(_)) => self.is_behind = false,
            (None, None) => {}
        }
    }
}

/// Notices that records are expected and that none comes.
#[derive(Default)]
pub struct Stall(Option<Waiting>);

struct Waiting {
    next: i64,
    since: Time,
    patience: Duration,
}

impl Stall {
    pub fn is_time_to_reconnect(&mut self, next: i64, expects_records: bool, now: Time) -> bool {
        self.0.take_if(|waiting| waiting.next != next || !expects_records);
        if !expects_records {
            return false;
        }
        let waiting = self.0.get_or_insert(Waiting { next, since: now, patience: PATIENCE_MIN });
        let is_over = now - waiting.since >= waiting.patience;
        if is_over {
            (waiting.since, waiting.patience) = (now, (waiting.patience * 2).min(PATIENCE_MAX));
        }
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each look is the second at which it was taken, the next offset to apply, and the end of the log.
    fn behind(looks: &[(u64, i64, i64)]) -> Vec<bool> {
        let (mut lag, start) = (Lag::default(), Time::default());
        looks
            .iter()
            .map(|&(second, next, end)| {
                lag.note(next, Some(end), start + Duration::from_secs(second));
                lag.is_behind()
            })
            .collect()
    }

    #[test]
    fn a_replica_that_is_always_a_few_records_short_of_a_busy_log_keeps_up() {
        let looks: Vec<_> = (0..20).map(|second| (second, second as i64 * 100, second as i64 * 100 + 50)).collect();
        assert_eq!(behind(&looks), [false; 20]);
    }

    #[test]
    fn a_replica_is_behind_after_five_seconds_and_until_it_applies_records_promptly() {
        let looks = [(0, 0, 10), (4, 5, 50), (5, 6, 60), (6, 10, 70), (9, 70, 100), (10, 100, 110)];
        assert_eq!(behind(&looks), [false, false, true, true, true, false]);
    }

    #[test]
    fn reconnecting_waits_longer_each_time_and_never_while_records_come() {
        let start = Time::default();
        let seconds = |next: fn(u64) -> i64| -> Vec<u64> {
            let mut stall = Stall::default();
            (0..40).filter(|&at| stall.is_time_to_reconnect(next(at), true, start + Duration::from_secs(at))).collect()
        };
        assert_eq!(seconds(|_| 7), [3, 9, 21, 33]);
        assert_eq!(seconds(|second| second as i64), [0; 0]);
    }
}
