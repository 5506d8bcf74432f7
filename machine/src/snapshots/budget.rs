//! Caps the bytes per second that snapshots put on the broker.

use std::time::Duration;

use crate::Time;

/// Replaying this many records takes milliseconds, so a snapshot that follows the last more closely is worth little.
const CLOSE_RECORDS: i64 = 10_000;
/// Such snapshots get only this fraction of the cap.
const CLOSE_SHARE: u32 = 16;
/// The time's worth of bytes that may be spent at once.
const BURST: Duration = Duration::from_secs(1);

/// Two token buckets, each kept as the time at which what was spent is paid off. A snapshot may start while the
/// debt is within the burst, however large it is, so that snapshots never stop for good.
pub struct Budget {
    bytes_per_s: u64,
    all_paid: Time,
    close_paid: Time,
    last_offset: Option<i64>,
}

impl Budget {
    pub fn new(bytes_per_s: u64) -> Self {
        Self { bytes_per_s, all_paid: Time::default(), close_paid: Time::default(), last_offset: None }
    }

    fn is_close(&self, offset: i64) -> bool {
        self.last_offset.is_some_and(|last| offset - last < CLOSE_RECORDS)
    }

    pub fn allows(&self, offset: i64, now: Time) -> bool {
        self.all_paid <= now + BURST && (!self.is_close(offset) || self.close_paid <= now + BURST)
    }

    pub fn spend(&mut self, offset: i64, bytes: usize, now: Time) {
        let cost = Duration::from_secs_f64(bytes as f64 / self.bytes_per_s.max(1) as f64);
        self.all_paid = self.all_paid.max(now) + cost;
        if self.is_close(offset) {
            self.close_paid = self.close_paid.max(now) + cost * CLOSE_SHARE;
        }
        self.last_offset = Some(offset);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes published in 100 s of turns, one each millisecond, under a cap of 1,600,000 bytes a second.
    fn published(every: i64, snapshot_bytes: usize) -> usize {
        let start = Time::default();
        let mut budget = Budget::new(1_600_000);
        let taken = (0..100_000).filter(|&turn| {
            let (offset, now) = (turn * every, start + Duration::from_millis(turn as u64));
            budget.allows(offset, now).then(|| budget.spend(offset, snapshot_bytes, now)).is_some()
        });
        taken.count() * snapshot_bytes
    }

    #[test]
    fn the_cap_holds_and_close_snapshots_get_a_sixteenth_of_it() {
        assert!((159_000_000..=163_000_000).contains(&published(10_000, 50_000)));
        assert!((9_900_000..=10_300_000).contains(&published(1, 50_000)));
    }

    #[test]
    fn a_snapshot_larger_than_the_burst_is_still_taken_now_and_then() {
        assert_eq!(published(10_000, 48_000_000), 4 * 48_000_000);
    }

    #[test]
    fn a_snapshot_is_close_up_to_9999_records_after_the_last() {
        let (mut budget, now) = (Budget::new(1000), Time::default());
        [0, 1].into_iter().for_each(|offset| budget.spend(offset, 100, now));
        assert_eq!([10_000, 10_001].map(|offset| budget.allows(offset, now)), [false, true]);
    }
}
