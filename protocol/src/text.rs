//! Shows users' keys and names, and counts, so that they stay text on a terminal or in a report.

use std::fmt::{self, Write};

/// Characters of a key or a name that [`Quoted`] shows.
const SHOWN_MAX: usize = 80;

/// Text with control, invisible and direction-changing characters written as escapes.
///
/// ```
/// assert_eq!(kafkatable_protocol::text::Printable("größe\x1b[2J").to_string(), "größe\\u{1b}[2J");
/// ```
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '"' | '\'' | '\\' => f.write_char(character),
            _ => write!(f, "{}", character.escape_debug()),
        })
    }
}

/// A key or a name inside a sentence: in quotes, escaped, and cut short if it is long.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(SHOWN_MAX) {
            Some((cut, _)) => write!(f, "{:?}… ({} bytes)", &self.0[..cut], self.0.len()),
            None => write!(f, "{:?}", self.0),
        }
    }
}

/// A count with its thousands set apart.
///
/// ```
/// assert_eq!(kafkatable_protocol::text::grouped(1_204_331), "1,204,331");
/// ```
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// A count and a noun whose plural ends in "s".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A span of a log.
pub fn offsets(span: &std::ops::Range<i64>) -> String {
    if span.is_empty() { "no records".to_owned() } else { format!("offsets {} to {}", span.start, span.end - 1) }
}
