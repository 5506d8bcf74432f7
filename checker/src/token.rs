//! A key's value in eight bytes, whatever the kind of table, so that every rule is written once and no string is kept.

use std::sync::OnceLock;

use kafkatable_protocol::{Kind, Value, text::Quoted};
use xxhash_rust::xxh3::xxh3_64;

/// As much of a string as a message shows. The values that `loadgen` sets name their request within it.
const EXCERPT_BYTES: usize = 60;

/// A count as it is, or a string's hash, which lies outside the range of counts. Two different strings get the same
/// token by chance once in 2^63.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Token(i64);

impl Token {
    /// What a key holds before it is written: the count 0, or no string.
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn of(value: Value<&str>) -> Self {
        match value {
            Value::Count(count) => Self::of_count(count),
            Value::Text(text) => Self::of_text(text),
            Value::Missing => Self::NONE,
        }
    }

    #[inline]
    pub fn of_count(count: i32) -> Self {
        Self(count.into())
    }

    #[inline]
    pub fn of_text(text: &str) -> Self {
        // The two top bits differ.
        let hash = xxh3_64(text.as_bytes()) >> 1;
        Self((hash | (!hash & 1 << 62) << 1).cast_signed())
    }

    #[inline]
    pub fn from_bits(bits: i64) -> Self {
        Self(bits)
    }

    #[inline]
    pub fn bits(self) -> i64 {
        self.0
    }

    /// `None` for a string.
    #[inline]
    pub fn count(self) -> Option<i32> {
        self.0.try_into().ok()
    }

    /// For a message. A string that is not shown whole comes with the end of its hash, so that two can be told apart.
    pub fn show(self, kind: Kind, excerpt: Option<&str>) -> String {
        let hash = self.0 & 0xff_ffff;
        match (self.count(), excerpt) {
            (Some(0), _) if kind == Kind::Strings => Value::<&str>::Missing.to_string(),
            (Some(count), _) => count.to_string(),
            (None, Some(whole)) if Self::of_text(whole) == self => Quoted(whole).to_string(),
            (None, Some(start)) => format!("{} (hash {hash:06x})", Quoted(start)),
            (None, None) => format!("a string that is not in the history (hash {hash:06x})"),
        }
    }
}

/// Appends the start of `text`, with an ellipsis if there is more.
#[inline]
pub fn push_excerpt(out: &mut String, text: &str) {
    out.push_str(&text[..text.floor_char_boundary(EXCERPT_BYTES)]);
    if text.len() > EXCERPT_BYTES {
        out.push('…');
    }
}

/// The starts of many strings, by their tokens. They are only gathered, and sorted when a finding first needs one.
#[derive(Default)]
pub struct Excerpts {
    text: String,
    /// Each with where it ends in `text`.
    entries: Vec<(Token, usize)>,
    by_token: OnceLock<Vec<usize>>,
}

impl Excerpts {
    #[inline]
    pub fn add(&mut self, text: &str) -> Token {
        let token = Token::of_text(text);
        push_excerpt(&mut self.text, text);
        self.entries.push((token, self.text.len()));
        token
    }

    pub fn find(&self, token: Token) -> Option<&str> {
        let by_token = self.by_token.get_or_init(|| {
            let mut places: Vec<_> = (0..self.entries.len()).collect();
            places.sort_unstable_by_key(|&place| self.entries[place].0);
            places
        });
        let place = by_token[by_token.binary_search_by_key(&token, |&place| self.entries[place].0).ok()?];
        Some(&self.text[place.checked_sub(1).map_or(0, |before| self.entries[before].1)..self.entries[place].1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_that_start_alike_read_differently_and_so_do_empty_and_missing() {
        let mut excerpts = Excerpts::default();
        let long = ["1", "2"].map(|end| "é".repeat(40) + end);
        let tokens = [excerpts.add(&long[0]), excerpts.add(&long[1]), excerpts.add(""), Token::NONE];
        let shown = tokens.map(|token| token.show(Kind::Strings, excerpts.find(token)));
        assert!(shown[0] != shown[1] && shown[0].starts_with("\"éé"), "{shown:?}");
        assert_eq!(shown[2..], ["\"\"", "missing"]);
    }
}
