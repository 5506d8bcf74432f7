//! A map from names to values that can be frozen in microseconds, whatever its size.
//!
//! Entries lie in pages in the order of their arrival. A frozen view shares the pages, and a later write copies only
//! the page that it touches. Names and values have separate pages, so a changed value copies no name.

use std::{hash::BuildHasher, sync::Arc};

use compact_str::CompactString;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

const PAGE_ENTRIES: usize = 4096;

/// The same in all views of one map, and in no view of another.
#[derive(Clone, Default)]
pub struct Lineage(Arc<()>);

impl PartialEq for Lineage {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// The entries of a map as they were at one moment.
#[derive(Clone)]
pub struct Frozen<V> {
    lineage: Lineage,
    names: Vec<Arc<Vec<CompactString>>>,
    values: Vec<Arc<Vec<V>>>,
}

pub struct PagedMap<V> {
    pages: Frozen<V>,
    index: HashTable<Slot>,
    /// Its seed decides no output, since entries are listed in the order of their arrival.
    hasher: RandomState,
}

/// The hash is kept so that the index grows without reading any name.
#[derive(Clone, Copy)]
struct Slot {
    entry: u32,
    hash: u32,
}

/// The table takes its buckets from the low bits and its tags from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl<V> Frozen<V> {
    pub fn lineage(&self) -> &Lineage {
        &self.lineage
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &V)> {
        let pages = self.names.iter().zip(&self.values);
        pages.flat_map(|(names, values)| names.iter().map(CompactString::as_str).zip(values.iter()))
    }
}

/// Entries are never removed or moved, so two views of one map compare by position, and no name is read for that.
impl<V: PartialEq> Frozen<V> {
    /// The entries from position `from` on that are new or different since `earlier`, with their positions.
    pub fn changes<'a>(
        &'a self,
        earlier: Option<&'a Self>,
        from: usize,
    ) -> impl Iterator<Item = (usize, &'a str, &'a V)> {
        self.written_pages(earlier, from).flat_map(move |(page, before)| {
            let (first, names) = (page * PAGE_ENTRIES, &self.names[page]);
            let values = self.values[page].iter().enumerate().skip(from.saturating_sub(first));
            let changed = values.filter(move |&(place, value)| before.get(place) != Some(value));
            changed.map(move |(place, value)| (first + place, names[place].as_str(), value))
        })
    }

    /// At most how many entries [`changes`](Self::changes) has to look at.
    pub fn entries_to_compare(&self, earlier: Option<&Self>, from: usize) -> usize {
        self.written_pages(earlier, from).map(|(page, _)| self.values[page].len()).sum()
    }

    /// The pages that are not shared with `earlier`, each with its values there.
    fn written_pages<'a>(&'a self, earlier: Option<&'a Self>, from: usize) -> impl Iterator<Item = (usize, &'a [V])> {
        (from / PAGE_ENTRIES..self.values.len()).filter_map(move |page| {
            match earlier.and_then(|earlier| earlier.values.get(page)) {
                Some(before) if Arc::ptr_eq(before, &self.values[page]) => None,
                before => Some((page, before.map_or(&[][..], |before| before.as_slice()))),
            }
        })
    }
}

impl<V: Clone> PagedMap<V> {
    pub fn with_capacity(entries: usize) -> Self {
        let pages = Frozen { lineage: Lineage::default(), names: Vec::new(), values: Vec::new() };
        Self { pages, index: HashTable::with_capacity(entries), hasher: RandomState::default() }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn freeze(&self) -> Frozen<V> {
        self.pages.clone()
    }

    pub fn get(&self, name: &str) -> Option<&V> {
        let entry = self.find(name)?;
        Some(&self.pages.values[entry / PAGE_ENTRIES][entry % PAGE_ENTRIES])
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut V> {
        let entry = self.find(name)?;
        Some(&mut Arc::make_mut(&mut self.pages.values[entry / PAGE_ENTRIES])[entry % PAGE_ENTRIES])
    }

    pub fn set(&mut self, name: &str, value: V) {
        match self.get_mut(name) {
            Some(present) => *present = value,
            None => self.push(name, value),
        }
    }

    /// Adds a name that is not there.
    pub fn push(&mut self, name: &str, value: V) {
        let entry = self.len();
        if entry.is_multiple_of(PAGE_ENTRIES) {
            self.pages.names.push(Arc::default());
            self.pages.values.push(Arc::default());
        }
        Arc::make_mut(&mut self.pages.names[entry / PAGE_ENTRIES]).push(name.into());
        Arc::make_mut(&mut self.pages.values[entry / PAGE_ENTRIES]).push(value);
        let slot =
            Slot { entry: entry.try_into().expect("under 2^32 entries"), hash: self.hasher.hash_one(name) as u32 };
        self.index.insert_unique(widen(slot.hash), slot, |slot| widen(slot.hash));
    }

    fn find(&self, name: &str) -> Option<usize> {
        let hash = self.hasher.hash_one(name) as u32;
        let name_of = |entry: usize| &self.pages.names[entry / PAGE_ENTRIES][entry % PAGE_ENTRIES];
        let slot = self.index.find(widen(hash), |slot| slot.hash == hash && name_of(slot.entry as usize) == name)?;
        Some(slot.entry as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_the_new_and_the_different_entries() {
        let mut map = PagedMap::with_capacity(0);
        (0..3 * PAGE_ENTRIES).for_each(|number| map.set(&number.to_string(), 1));
        let earlier = map.freeze();
        [("7", 2), ("8", 1), ("9000", 0), ("new", 0)].into_iter().for_each(|(name, value)| map.set(name, value));
        let later = map.freeze();

        let changes = |from| later.changes(Some(&earlier), from).collect::<Vec<_>>();
        assert_eq!(changes(0), [(7, "7", &2), (9000, "9000", &0), (3 * PAGE_ENTRIES, "new", &0)]);
        assert_eq!(changes(9000), changes(0)[1..]);
        assert_eq!(later.entries_to_compare(Some(&earlier), 0), 2 * PAGE_ENTRIES + 1);
        assert_eq!(later.changes(None, 5).count(), map.len() - 5);
    }

    #[test]
    fn a_frozen_view_ignores_later_writes() {
        let mut map = PagedMap::with_capacity(0);
        let count = 2 * PAGE_ENTRIES + 5;
        (0..count).for_each(|number| map.set(&number.to_string(), number));
        let frozen = map.freeze();
        (0..2 * count).for_each(|number| map.set(&number.to_string(), 0));

        assert!(frozen.iter().map(|(name, &value)| (name.parse().unwrap(), value)).eq((0..count).zip(0..count)));
        assert_eq!((map.len(), map.get("4097"), map.get("x")), (2 * count, Some(&0), None));
    }
}
