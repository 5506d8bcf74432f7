//! The keys of a table of strings.
//!
//! A removed key keeps its place, so that watchers learn of it by comparing two views. Once most places are such, the
//! map is built anew without them, and watchers get the whole state again.

use std::sync::Arc;

use kafkatable_protocol::{Outcome, Value};

use super::{cell::Cell, paged::PagedMap};

/// Fewer removed keys than this are not worth a whole update to every watcher.
const REMOVED_KEPT: usize = 4096;

/// A stored string, which views and answers share.
#[derive(Clone, Debug)]
pub struct Text(Arc<str>);

/// Whether both come from the same set, which is told without reading either.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl Cell for Option<Text> {
    fn value(&self) -> Value<&str> {
        self.as_ref().map_or(Value::Missing, |text| Value::Text(&text.0))
    }
}

pub struct Strings {
    pub map: PagedMap<Option<Text>>,
    removed: usize,
}

impl Strings {
    pub fn with_capacity(keys: usize) -> Self {
        Self { map: PagedMap::with_capacity(keys), removed: 0 }
    }

    pub fn len(&self) -> usize {
        self.map.len() - self.removed
    }

    pub fn lookup(&self, key: &str) -> Value<Text> {
        self.map.get(key).cloned().flatten().map_or(Value::Missing, Value::Text)
    }

    pub fn set(&mut self, key: &str, value: &str) -> Outcome {
        let text = Text(value.into());
        match self.map.get_mut(key) {
            Some(cell) => self.removed -= usize::from(cell.replace(text).is_none()),
            None => self.map.push(key, Some(text)),
        }
        Outcome::Applied
    }

    pub fn remove(&mut self, key: &str) -> Outcome {
        if self.map.get_mut(key).and_then(Option::take).is_none() {
            return Outcome::NotFound;
        }
        self.removed += 1;
        if self.removed > self.len().max(REMOVED_KEPT) {
            self.rebuild();
        }
        Outcome::Applied
    }

    fn rebuild(&mut self) {
        let old = std::mem::replace(self, Self::with_capacity(self.len())).map.freeze();
        old.iter().filter(|(_, cell)| cell.is_some()).for_each(|(key, cell)| self.map.push(key, cell.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_come_and_go_leave_nothing_behind() {
        let mut strings = Strings::with_capacity(0);
        strings.set("stays", "");
        for key in (0..10 * REMOVED_KEPT).map(|number| number.to_string()) {
            strings.set(&key, "x");
            assert_eq!([strings.remove(&key), strings.remove(&key)], [Outcome::Applied, Outcome::NotFound]);
            assert!(strings.len() == 1 && strings.map.len() <= REMOVED_KEPT + 1);
        }
        assert_eq!(strings.lookup("stays").borrowed(), Value::Text(""));
    }

    #[test]
    fn a_large_table_is_built_anew_as_soon_as_most_of_its_places_are_of_removed_keys() {
        let (mut strings, keys) = (Strings::with_capacity(0), Vec::from_iter((0..10_001).map(|key| key.to_string())));
        keys.iter().for_each(|key| _ = strings.set(key, ""));
        keys[..5001].iter().for_each(|key| _ = strings.remove(key));
        assert_eq!((strings.len(), strings.map.len()), (5000, 5000));
    }
}
