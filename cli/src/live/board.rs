//! The live table that `watch` draws on a terminal.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    time::Duration,
};

use kafkatable::{
    Shard, Value,
    live::{Update, View},
    text::{Printable, Quoted, counted, grouped},
};

/// The columns before the key.
const NUMBERS_WIDTH: usize = 30;
/// The two headings, and the line that the cursor rests on.
const OTHER_LINES: usize = 3;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Order {
    Largest,
    Busiest,
}

#[derive(Default)]
pub struct Board {
    view: View<Value>,
    /// Since the last frame: how far a counter has gone up and down alike, or how often a string was seen to change.
    moved: HashMap<String, u64>,
}

/// A counter's value, or a string's length.
fn size(value: &Value) -> i64 {
    value.count().map_or_else(|| value.borrowed().text().map_or(0, |text| text.len() as i64), i64::from)
}

impl Board {
    pub fn apply(&mut self, update: Update<Value>) {
        for (key, value) in update.values.iter().filter(|_| !update.whole) {
            let before = self.view.values().get(key).and_then(Value::count).unwrap_or(0);
            *self.moved.entry(key.clone()).or_default() +=
                value.count().map_or(1, |count| count.abs_diff(before).into());
        }
        self.view.apply(&update);
    }

    /// The lines of one frame, with the rates over the time `since` the one before.
    pub fn frame(
        &mut self,
        source: &str,
        order: Order,
        since: Duration,
        (width, height): (usize, usize),
    ) -> Vec<String> {
        let moment = match self.view.offsets().first_key_value() {
            None => return vec![source.to_owned()],
            Some((&Shard::WHOLE, offset)) => format!("at offset {offset}"),
            Some((shard, _)) => format!("in {} shards, each at its own offset", shard.shards()),
        };
        let (values, all_moved) = (self.view.values(), std::mem::take(&mut self.moved));
        let has_strings = values.values().next().is_some_and(|value| value.count().is_none());
        let mut lines = vec![
            format!("{} {moment}, {source}", counted(values.len() as u64, "key")),
            format!("{:>13}  {:>13}  key", if has_strings { "bytes" } else { "value" }, "change/s"),
        ];
        // The worst of the best so far is on top, so a large table needs no sort.
        let mut best = BinaryHeap::new();
        for (key, value) in values {
            let moved = all_moved.get(key).copied().unwrap_or(0);
            let rank = (if matches!(order, Order::Busiest) { moved } else { 0 }, size(value));
            let entry = (Reverse(rank), key, moved, value.borrowed().text());
            if best.len() < height.saturating_sub(OTHER_LINES) {
                best.push(entry);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| entry < **worst) {
                *worst = entry;
            }
        }
        lines.extend(best.into_sorted_vec().into_iter().map(|(Reverse((_, value)), key, moved, text)| {
            let rate = grouped((moved as f64 / since.as_secs_f64()).round() as u64);
            let value = u64::try_from(value).map_or_else(|_| value.to_string(), grouped);
            let text = text.map(|text| format!(" = {}", Quoted(text))).unwrap_or_default();
            let key: String =
                format!("{}{text}", Printable(key)).chars().take(width.saturating_sub(NUMBERS_WIDTH)).collect();
            format!("{value:>13}  {rate:>13}  {key}")
        }));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(order: Order) -> Vec<String> {
        let mut board = Board::default();
        let values =
            [("big", 9000), ("mid", 50), ("\x1b[2J", 1)].map(|(key, value)| (key.to_owned(), Value::Count(value)));
        let update = |offset, whole, values| Update { shard: Shard::WHOLE, offset, whole, values, removed: Vec::new() };
        board.apply(update(1, true, values.into()));
        board.apply(update(2, false, vec![("\x1b[2J".to_owned(), Value::Count(9))]));
        let lines = board.frame("from r1", order, Duration::from_secs(2), (80, 5));
        assert_eq!(lines[0], "3 keys at offset 2, from r1");
        lines[2..].iter().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    #[test]
    fn the_top_keys_fill_the_screen_as_text() {
        assert_eq!(rows(Order::Largest), ["9,000 0 big", "50 0 mid"]);
        assert_eq!(rows(Order::Busiest), ["9 4 \\u{1b}[2J", "9,000 0 big"]);
    }
}
