//! The live table that `watch` draws on a terminal.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, HashMap},
    time::Duration,
};

use kafkatable::{
    live::Update,
    text::{Printable, counted, grouped},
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
struct Row {
    value: i32,
    /// Up and down alike, since the last frame.
    moved: u64,
}

#[derive(Default)]
pub struct Board {
    offset: Option<i64>,
    rows: HashMap<String, Row>,
}

impl Board {
    pub fn apply(&mut self, update: Update) {
        if update.whole {
            self.rows.clear();
        }
        for (key, value) in update.values {
            let row = self.rows.entry(key).or_default();
            row.moved += if update.whole { 0 } else { row.value.abs_diff(value).into() };
            row.value = value;
        }
        self.offset = Some(update.offset);
    }

    /// The lines of one frame, with the rates over the time `since` the one before.
    pub fn frame(
        &mut self,
        source: &str,
        order: Order,
        since: Duration,
        (width, height): (usize, usize),
    ) -> Vec<String> {
        let Some(offset) = self.offset else { return vec![source.to_owned()] };
        let mut lines = vec![
            format!("{} at offset {offset}, {source}", counted(self.rows.len() as u64, "key")),
            format!("{:>13}  {:>13}  key", "value", "change/s"),
        ];
        // The worst of the best so far is on top, so a large table needs no sort.
        let mut best = BinaryHeap::new();
        for (key, row) in &mut self.rows {
            let moved = std::mem::take(&mut row.moved);
            let rank = (if matches!(order, Order::Busiest) { moved } else { 0 }, row.value);
            let entry = (Reverse(rank), key, moved);
            if best.len() < height.saturating_sub(OTHER_LINES) {
                best.push(entry);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| entry < **worst) {
                *worst = entry;
            }
        }
        lines.extend(best.into_sorted_vec().into_iter().map(|(Reverse((_, value)), key, moved)| {
            let rate = grouped((moved as f64 / since.as_secs_f64()).round() as u64);
            let value = u64::try_from(value).map_or_else(|_| value.to_string(), grouped);
            let key: String = Printable(key).to_string().chars().take(width.saturating_sub(NUMBERS_WIDTH)).collect();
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
        let values = [("big", 9000), ("mid", 50), ("\x1b[2J", 1)].map(|(key, value)| (key.to_owned(), value));
        board.apply(Update { offset: 1, whole: true, values: values.into() });
        board.apply(Update { offset: 2, whole: false, values: vec![("\x1b[2J".to_owned(), 9)] });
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
