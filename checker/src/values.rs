//! What each key of the history held at each offset, for the answers that may show any state in a window.

use std::{cell::OnceCell, ops::Range};

use crate::{history::History, model::Model, token::Token};

/// A window with more changes than this is searched by value, so that the time does not grow with its length.
const SCAN_MAX: usize = 2048;

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Change {
    offset: i64,
    key: u32,
    value: Token,
}

/// Changes are only collected during the replay. Those of the keys that turn out to be needed are then sorted out.
pub struct Values {
    keys: usize,
    /// In blocks, which are never copied as they grow.
    blocks: Vec<Vec<Change>>,
}

const BLOCK_CHANGES: usize = 1 << 14;

impl Values {
    pub fn new(history: &History) -> Self {
        Self { keys: history.keys.len(), blocks: Vec::new() }
    }

    pub fn start(&mut self, model: &Model, offset: i64) {
        // Before its first change a key holds nothing.
        let is_first = self.blocks.is_empty();
        for key in (0..self.keys as u32).filter(|&key| !is_first || model.value(key) != Token::NONE) {
            self.change(Some(key), offset, model.value(key));
        }
    }

    #[inline]
    pub fn change(&mut self, key: Option<u32>, offset: i64, value: Token) {
        let Some(key) = key.filter(|&key| (key as usize) < self.keys) else { return };
        let change = Change { offset, key, value };
        match self.blocks.last_mut().filter(|block| block.len() < BLOCK_CHANGES) {
            Some(block) => block.push(change),
            None => self.blocks.push_mut(Vec::with_capacity(BLOCK_CHANGES)).push(change),
        }
    }

    /// The timelines of `wanted` keys, by their numbers. Frees the collected changes as it goes.
    pub fn take_timelines(&mut self, wanted: impl Iterator<Item = u32>) -> foldhash::HashMap<u32, Timeline> {
        let mut timelines: foldhash::HashMap<_, _> = wanted.map(|key| (key, Timeline::default())).collect();
        for change in std::mem::take(&mut self.blocks).into_iter().flatten() {
            if let Some(timeline) = timelines.get_mut(&{ change.key }) {
                timeline.offsets.push(change.offset);
                timeline.values.push(change.value);
            }
        }
        timelines
    }
}

/// One key's values, each from its offset on.
#[derive(Default)]
pub struct Timeline {
    offsets: Vec<i64>,
    values: Vec<Token>,
    /// The changes' numbers by value, and then by offset.
    by_value: OnceCell<Vec<u32>>,
}

impl Timeline {
    pub fn at(&self, offset: i64) -> Token {
        self.offsets
            .partition_point(|&changed| changed <= offset)
            .checked_sub(1)
            .map_or(Token::NONE, |change| self.values[change])
    }

    /// The first offset in `window` at which the key holds `value`.
    pub fn first(&self, value: Token, window: Range<i64>) -> Option<i64> {
        if window.is_empty() {
            return None;
        }
        if self.at(window.start) == value {
            return Some(window.start);
        }
        let [from, to] =
            [window.start + 1, window.end].map(|offset| self.offsets.partition_point(|&changed| changed < offset));
        let change = if to - from <= SCAN_MAX {
            (from..to).find(|&change| self.values[change] == value)
        } else {
            let sorted = self.by_value.get_or_init(|| {
                let mut changes: Vec<_> = (0..self.values.len() as u32).collect();
                changes.sort_by_key(|&change| self.values[change as usize]);
                changes
            });
            let at = sorted.partition_point(|&change| (self.values[change as usize], change as usize) < (value, from));
            sorted.get(at).map(|&change| change as usize).filter(|&change| change < to && self.values[change] == value)
        };
        change.map(|change| self.offsets[change])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_window_is_searched_with_the_same_result_as_a_short_one() {
        let (offsets, values) =
            (0..10_000).map(|change| (2 * i64::from(change), Token::of_count(change % 3000 + 1))).unzip();
        let timeline = Timeline { offsets, values, ..Timeline::default() };
        for window in [-1..20_000, 5..20_000, 13..6012, 13..6013, 6000..6100, 7..7] {
            for value in [0, 3, 7, 3000, 3001].map(Token::of_count) {
                let expected = window.clone().find(|&offset| timeline.at(offset) == value);
                assert_eq!(timeline.first(value, window.clone()), expected, "{value:?} in {window:?}");
            }
        }
    }
}
