//! The keys of a table of counters.

use kafkatable_protocol::{Outcome, Value};

use super::{cell::Cell, paged::PagedMap};

impl Cell for i32 {
    fn value(&self) -> Value<&str> {
        Value::Count(*self)
    }
}

/// Returns the outcome and the key's value afterwards.
pub fn inc(counters: &mut PagedMap<i32>, key: &str, amount: i32) -> (Outcome, i32) {
    let present = counters.get_mut(key);
    let before = present.as_deref().copied().unwrap_or(0);
    match before.checked_add(amount) {
        None => (Outcome::Overflow, before),
        Some(..0) => (Outcome::BelowZero, before),
        Some(after) => {
            match present {
                Some(value) => *value = after,
                None => counters.push(key, after),
            }
            (Outcome::Applied, after)
        }
    }
}
