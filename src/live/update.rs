//! What a scan or a watch delivers.

use crate::{Kind, Shard, Value};

/// One shard's state as of one offset, or the step to it from that shard's update before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update<V = i32> {
    /// Shards have logs of their own, so offsets of different ones cannot be compared.
    pub shard: Shard,
    /// The last offset that it includes, or -1.
    pub offset: i64,
    /// Whether it replaces all of its shard's keys. Otherwise a key that is absent is unchanged.
    pub whole: bool,
    /// Each key's value, in no particular order.
    pub values: Vec<(String, V)>,
    /// The strings that are gone.
    pub removed: Vec<String>,
}

/// What a reader takes the values for: `i32` for counters, `String` for strings, or [`Value`] for either.
pub trait Content: Clone + Send + 'static {
    /// The kind of table that it needs.
    const KIND: Option<Kind>;

    fn from_value(value: Value) -> Option<Self>;
}

impl Content for i32 {
    const KIND: Option<Kind> = Some(Kind::Counters);

    fn from_value(value: Value) -> Option<Self> {
        value.count()
    }
}

impl Content for String {
    const KIND: Option<Kind> = Some(Kind::Strings);

    fn from_value(value: Value) -> Option<Self> {
        value.text()
    }
}

impl Content for Value {
    const KIND: Option<Kind> = None;

    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}
