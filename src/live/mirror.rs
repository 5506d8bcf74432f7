//! A local copy of the watched keys, which other threads read while updates are applied.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::Update;
use crate::Shard;

/// The watched keys, each shard's as of one offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View<V = i32> {
    offsets: BTreeMap<Shard, i64>,
    values: HashMap<String, V>,
}

impl<V> Default for View<V> {
    fn default() -> Self {
        Self { offsets: BTreeMap::new(), values: HashMap::new() }
    }
}

/// The key's shard has not sent its state, so nothing is known about the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the key's shard has not sent its state yet")]
pub struct NotReported;

impl View<i32> {
    /// A counter that has never been written is 0, as it is to a client's `get`.
    pub fn get(&self, key: &str) -> Result<i32, NotReported> {
        Ok(self.find(key)?.copied().unwrap_or(0))
    }
}

impl View<String> {
    /// A string, or `None` if the key is missing.
    pub fn lookup(&self, key: &str) -> Result<Option<&str>, NotReported> {
        Ok(self.find(key)?.map(String::as_str))
    }
}

impl<V: Clone> View<V> {
    /// `None` before the first update, and for a table with shards, which has no one offset.
    pub fn offset(&self) -> Option<i64> {
        self.offsets.get(&Shard::WHOLE).copied()
    }

    /// The offset of each shard that has sent an update.
    pub fn offsets(&self) -> &BTreeMap<Shard, i64> {
        &self.offsets
    }

    /// Whether every shard has sent an update.
    pub fn is_complete(&self) -> bool {
        self.offsets.keys().next().is_some_and(|shard| shard.shards().count() == self.offsets.len())
    }

    /// The keys of the shards that have sent an update.
    pub fn values(&self) -> &HashMap<String, V> {
        &self.values
    }

    fn find(&self, key: &str) -> Result<Option<&V>, NotReported> {
        let has_reported = |any: &Shard| self.offsets.contains_key(&any.shards().of_key(key));
        match self.values.get(key) {
            None if !self.offsets.keys().next().is_some_and(has_reported) => Err(NotReported),
            value => Ok(value),
        }
    }

    /// Applies an update in place, for a copy that one thread keeps. Unlike [`Mirror::apply`], it does not check that
    /// the update follows the one before.
    pub fn apply(&mut self, update: &Update<V>) {
        let is_known = self.offsets.insert(update.shard, update.offset).is_some();
        if update.whole {
            if is_known {
                self.values.retain(|key, _| !update.shard.holds(key));
            }
            self.values.reserve(update.values.len());
        }
        update.removed.iter().for_each(|key| _ = self.values.remove(key));
        for (key, value) in &update.values {
            match self.values.get_mut(key) {
                Some(known) => known.clone_from(value),
                None => _ = self.values.insert(key.clone(), value.clone()),
            }
        }
    }
}

/// Why an update was not applied. The mirror is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("an update as of offset {update} came after one as of offset {mirror}")]
    Older { update: i64, mirror: i64 },
    #[error("changes came before any whole state")]
    NoBase,
}

/// Two views: readers get the front one, and an update goes to the back one, after which they swap.
///
/// Neither side waits for the other. An update costs time by its own size, unless a reader still holds the view of two
/// updates ago, which is then copied.
pub struct Mirror<V = i32> {
    front: Reader<V>,
    back: Arc<View<V>>,
    /// The update that the front has and the back lacks.
    owed: Option<Update<V>>,
}

impl<V> Default for Mirror<V> {
    fn default() -> Self {
        Self { front: Reader(Arc::default()), back: Arc::default(), owed: None }
    }
}

/// Reads a [`Mirror`] from any thread.
#[derive(Clone)]
pub struct Reader<V = i32>(Arc<Mutex<Arc<View<V>>>>);

impl<V> Reader<V> {
    /// The newest view. It never changes, however long it is kept.
    pub fn view(&self) -> Arc<View<V>> {
        Arc::clone(&self.lock())
    }

    fn lock(&self) -> MutexGuard<'_, Arc<View<V>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<V: Clone> Mirror<V> {
    pub fn reader(&self) -> Reader<V> {
        self.front.clone()
    }

    pub fn view(&self) -> Arc<View<V>> {
        self.front.view()
    }

    pub fn apply(&mut self, update: Update<V>) -> Result<(), Refused> {
        match self.view().offsets.get(&update.shard).copied() {
            Some(mirror) if update.offset < mirror => return Err(Refused::Older { update: update.offset, mirror }),
            None if !update.whole => return Err(Refused::NoBase),
            _ => {}
        }
        let back = Arc::make_mut(&mut self.back);
        if let Some(owed) = self.owed.take().filter(|owed| !update.whole || owed.shard != update.shard) {
            back.apply(&owed);
        }
        back.apply(&update);
        mem::swap(&mut *self.front.lock(), &mut self.back);
        self.owed = Some(update);
        Ok(())
    }

    /// Drops a shard's keys and its offset, as is due after [`Error::Rewound`](crate::client::Error::Rewound).
    pub fn forget(&mut self, shard: Shard) {
        let mut view = View::clone(&self.view());
        view.offsets.remove(&shard);
        view.values.retain(|key, _| !shard.holds(key));
        (self.back, self.owed) = (Arc::new(view), None);
        *self.front.lock() = Arc::clone(&self.back);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn update(offset: i64, whole: bool, values: &[(&str, i32)]) -> Update {
        let values = values.iter().map(|&(key, value)| (key.to_owned(), value)).collect();
        Update { shard: Shard::WHOLE, offset, whole, values, removed: Vec::new() }
    }

    #[test]
    fn a_shard_has_its_own_offset_and_replaces_only_its_own_keys() {
        let shards: Vec<_> = crate::Shards::new(2).unwrap().all().collect();
        let [a, b] = [0, 1].map(|index| (0..).map(|n| format!("{n}")).find(|key| shards[index].holds(key)).unwrap());
        let mut mirror = Mirror::default();
        mirror.apply(Update { shard: shards[0], ..update(90, true, &[(&a, 1)]) }).unwrap();
        assert!(!mirror.view().is_complete());
        assert_eq!((mirror.view().get(&a), mirror.view().get(&b)), (Ok(1), Err(NotReported)));
        mirror.apply(Update { shard: shards[1], ..update(5, true, &[(&b, 2)]) }).unwrap();
        assert!(mirror.view().is_complete() && mirror.view().values().len() == 2);
        mirror.apply(Update { shard: shards[0], ..update(91, true, &[]) }).unwrap();
        assert_eq!((mirror.view().get(&a), mirror.view().get(&b)), (Ok(0), Ok(2)));
        mirror.apply(Update { shard: shards[1], removed: vec![b], ..update(6, false, &[]) }).unwrap();
        assert!(mirror.view().values().is_empty());
    }

    #[test]
    fn changes_add_up_and_a_whole_update_replaces_them() {
        let mut mirror = Mirror::default();
        let mut views = Vec::new();
        for (offset, (whole, key)) in (0..).zip([(true, "a"), (false, "b"), (false, "c"), (true, "b"), (false, "c")]) {
            mirror.apply(update(offset, whole, &[(key, 1)])).unwrap();
            views.push(mirror.view());
        }
        let seen: Vec<_> = views.iter().map(|view| ["a", "b", "c"].map(|key| view.get(key).unwrap())).collect();
        assert_eq!(seen, [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 1, 0], [0, 1, 1]]);
    }

    #[test]
    fn an_older_or_baseless_update_is_refused() {
        let mut mirror = Mirror::default();
        assert_eq!(mirror.apply(update(5, false, &[])), Err(Refused::NoBase));
        mirror.apply(update(5, true, &[("a", 1)])).unwrap();
        assert_eq!(mirror.apply(update(4, true, &[])), Err(Refused::Older { update: 4, mirror: 5 }));
        assert_eq!((mirror.view().offset(), mirror.view().get("a")), (Some(5), Ok(1)));
    }

    #[test]
    fn nothing_is_known_of_a_shard_before_its_first_update_or_after_it_is_forgotten() {
        assert_eq!(Mirror::<String>::default().view().lookup("a"), Err(NotReported));
        let mut mirror = Mirror::<i32>::default();
        let reader = mirror.reader();
        assert_eq!(reader.view().get("a"), Err(NotReported));
        mirror.apply(update(5, true, &[("a", 1)])).unwrap();
        mirror.forget(Shard::WHOLE);
        assert_eq!(reader.view().get("a"), Err(NotReported));
        mirror.apply(update(0, true, &[("b", 2)])).unwrap();
        mirror.apply(update(1, false, &[])).unwrap();
        assert_eq!(["a", "b"].map(|key| reader.view().get(key)), [Ok(0), Ok(2)]);
    }

    #[test]
    fn another_thread_sees_only_whole_steps() {
        const LAST: i32 = 20_000;
        let mut mirror = Mirror::default();
        mirror.apply(update(0, true, &[])).unwrap();
        let reader = mirror.reader();
        let reading = std::thread::spawn(move || {
            let mut reached = 0;
            while reached < LAST {
                let view = reader.view();
                let step = view.offset().unwrap() as i32;
                assert!(step >= reached);
                let [all, even, odd] = ["all", "even", "odd"].map(|key| view.get(key).unwrap());
                assert_eq!((all, even.max(odd), even.min(odd)), (step, step, (step - 1).max(0)));
                reached = step;
            }
        });
        for step in 1..=LAST {
            let parity = if step % 2 == 0 { "even" } else { "odd" };
            mirror.apply(update(step.into(), false, &[("all", step), (parity, step)])).unwrap();
        }
        reading.join().unwrap();
    }
}
