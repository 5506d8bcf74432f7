//! The only kind of string that a document holds.

use std::fmt;

use kafkatable_protocol::text::{Printable, grouped};

const SENTENCE_MAX: usize = 500;
const CELL_MAX: usize = 120;
const COMMAND_MAX: usize = 20_000;

/// One line of printable characters, of bounded length. It still needs its format's own escaping.
#[derive(Clone, Default)]
pub struct Text(String);

impl Text {
    /// The middle is cut, since a sentence about a long key says at its end what went wrong.
    pub fn within(text: &str, characters_max: usize) -> Self {
        let shown = Printable(text).to_string();
        let starts: Vec<_> = shown.char_indices().map(|(start, _)| start).collect();
        if starts.len() <= characters_max {
            return Self(shown);
        }
        let half = characters_max / 2;
        Self(format!("{}…{}", &shown[..starts[half]], &shown[starts[starts.len() - half]..]))
    }

    pub fn short(text: &str) -> Self {
        Self::within(text, CELL_MAX)
    }

    pub fn command(words: &[String]) -> Self {
        Self::within(&crate::escape::command(words), COMMAND_MAX)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl<T: AsRef<str>> From<T> for Text {
    fn from(text: T) -> Self {
        Self::within(text.as_ref(), SENTENCE_MAX)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The first few items, and a count of the rest.
pub fn capped(items: impl IntoIterator<Item = String>, shown_max: usize) -> Vec<Text> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(shown_max).map(Text::from).collect();
    shown.extend(more(items.count()).map(Text::from));
    shown
}

pub fn more(count: usize) -> Option<String> {
    (count > 0).then(|| format!("and {} more", grouped(count as u64)))
}
