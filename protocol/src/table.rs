//! The two kinds of table, and what their keys hold.

use std::{fmt, str::FromStr};

use crate::{Shard, Shards, text::Quoted};

/// What a table's keys hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    #[default]
    Counters,
    Strings,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Counters, Self::Strings];

    /// What a call for the other kind of table is told.
    pub fn refusal(self) -> &'static str {
        match self {
            Self::Counters => "this table holds counters; use inc and get",
            Self::Strings => "this table holds strings; use set, lookup and remove",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Counters => "counters",
            Self::Strings => "strings",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Kind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text));
        found.ok_or("a table holds counters or strings")
    }
}

/// All that is fixed when a table is made. The default is the table that Java replicas know.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    pub kind: Kind,
    pub shards: Shards,
}

impl Shape {
    /// The table that `shard` is a part of.
    pub fn of(kind: Kind, shard: Shard) -> Self {
        Self { kind, shards: shard.shards() }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shards {
            Shards::ONE => write!(f, "{} without shards", self.kind),
            shards => write!(f, "{} in {shards} shards", self.kind),
        }
    }
}

/// What a key holds. `T` is how a string is kept: borrowed, owned or shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value<T = String> {
    Count(i32),
    Text(T),
    /// A string table lacks the key. A counter that is absent is 0.
    Missing,
}

impl<T> Value<T> {
    #[inline]
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Value<U> {
        match self {
            Self::Count(count) => Value::Count(count),
            Self::Text(text) => Value::Text(convert(text)),
            Self::Missing => Value::Missing,
        }
    }

    #[inline]
    pub fn count(&self) -> Option<i32> {
        if let Self::Count(count) = self { Some(*count) } else { None }
    }

    #[inline]
    pub fn text(self) -> Option<T> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl<T: AsRef<str>> Value<T> {
    #[inline]
    pub fn borrowed(&self) -> Value<&str> {
        match self {
            Self::Count(count) => Value::Count(*count),
            Self::Text(text) => Value::Text(text.as_ref()),
            Self::Missing => Value::Missing,
        }
    }
}

/// For a sentence: a string is quoted, and cut short if it is long.
impl<T: AsRef<str>> fmt::Display for Value<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Text(text) => Quoted(text.as_ref()).fmt(f),
            Self::Missing => f.write_str("missing"),
        }
    }
}
