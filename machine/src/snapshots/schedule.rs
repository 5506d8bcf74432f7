//! Which ordering entry each turn uses.

use std::num::NonZeroU32;

/// Numbers the turns: each uses exactly the next ordering entry.
pub struct Schedule {
    every: i64,
    next_turn: i64,
    next_entry: i64,
}

impl Schedule {
    /// The schedule after a snapshot with these two offsets.
    pub fn new(every: NonZeroU32, offset: i64, ordering_offset: i64) -> Self {
        let every = i64::from(every.get());
        Self { every, next_turn: (offset.div_euclid(every) + 1) * every, next_entry: ordering_offset + 1 }
    }

    pub fn next_turn(&self) -> i64 {
        self.next_turn
    }

    pub fn next_entry(&self) -> i64 {
        self.next_entry
    }

    /// To be called for each turn's offset, and maybe others. Returns the entry that a turn uses.
    pub fn reach(&mut self, offset: i64) -> Option<i64> {
        (offset == self.next_turn).then(|| {
            self.next_turn += self.every;
            self.next_entry += 1;
            self.next_entry - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turns_entry_follows_from_its_offset_wherever_the_replica_started() {
        let every = NonZeroU32::new(27).unwrap();
        for (offset, ordering_offset) in [(-1, -1), (0, 0), (54, 2), (60, 2)] {
            let mut schedule = Schedule::new(every, offset, ordering_offset);
            let turns: Vec<_> =
                (offset + 1..=108).filter_map(|offset| Some((offset, schedule.reach(offset)?))).collect();
            assert!(turns.ends_with(&[(81, 3), (108, 4)]) && turns.iter().all(|(offset, entry)| *offset == entry * 27));
        }
    }
}
