//! This replica's place in the queue for turns.

use std::collections::BTreeSet;

use parking_lot::{Condvar, Mutex};

/// Our own entries that are still ahead.
#[derive(Default)]
pub struct Queue {
    places: Mutex<Places>,
    emptied: Condvar,
}

#[derive(Default)]
struct Places {
    own: BTreeSet<i64>,
    next_entry: i64,
    caught_up: bool,
}

impl Places {
    fn advance(&mut self, next_entry: i64) {
        self.next_entry = next_entry;
        while self.own.first().is_some_and(|&entry| entry < next_entry) {
            self.own.pop_first();
        }
    }

    /// The entry at or after which one of ours is lacking.
    fn wanted(&self) -> Option<i64> {
        (self.caught_up && self.own.is_empty()).then_some(self.next_entry)
    }
}

impl Queue {
    /// The replica has caught up, and its next turn uses `next_entry`.
    pub fn enter(&self, next_entry: i64) {
        let mut places = self.places.lock();
        places.advance(next_entry);
        places.caught_up = true;
        self.emptied.notify_one();
    }

    /// The replica replays, and appends nothing meanwhile.
    pub fn leave(&self) {
        self.places.lock().caught_up = false;
    }

    /// Uses up a turn's entry. Returns whether it is ours.
    pub fn pass(&self, entry: i64) -> bool {
        let mut places = self.places.lock();
        let is_ours = places.own.contains(&entry);
        places.advance(entry + 1);
        if places.wanted().is_some() {
            self.emptied.notify_one();
        }
        is_ours
    }

    pub fn wanted(&self) -> Option<i64> {
        self.places.lock().wanted()
    }

    pub fn add(&self, entries: impl IntoIterator<Item = i64>) {
        let places = &mut *self.places.lock();
        places.own.extend(entries.into_iter().filter(|&entry| entry >= places.next_entry));
    }

    pub fn wait_until_wanted(&self) -> i64 {
        let mut places = self.places.lock();
        self.emptied.wait_while(&mut places, |places| places.wanted().is_none());
        places.next_entry
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_that_was_overtaken_does_not_count_as_a_place() {
        let queue = Queue::default();
        queue.enter(5);
        queue.add([4]);
        assert_eq!(queue.wanted(), Some(5));
        queue.add([6]);
        assert_eq!(queue.wanted(), None);
        assert_eq!([queue.pass(5), queue.pass(6)], [false, true]);
        assert_eq!(queue.wanted(), Some(7));
    }
}
