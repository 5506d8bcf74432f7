//! Gives each key or client id a small number.

use std::hash::BuildHasher;

use compact_str::CompactString;
use foldhash::quality::RandomState;
use hashbrown::HashTable;

/// A clone keeps the numbers and the hashes.
#[derive(Clone, Default)]
pub struct Names {
    names: Vec<CompactString>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl Names {
    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(CompactString::as_str)
    }

    pub fn name(&self, number: u32) -> &str {
        &self.names[number as usize]
    }

    #[inline]
    pub fn hash(&self, name: &str) -> u64 {
        self.hasher.hash_one(name)
    }

    #[inline]
    pub fn find(&self, name: &str) -> Option<u32> {
        self.numbers.find(self.hash(name), |&number| self.name(number) == name).copied()
    }

    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        self.find(name).unwrap_or_else(|| self.add(name))
    }

    fn add(&mut self, name: &str) -> u32 {
        let (number, hash) = (self.names.len().try_into().expect("under 2^32 names"), self.hash(name));
        self.names.push(name.into());
        self.numbers.insert_unique(hash, number, |&number| self.hasher.hash_one(self.names[number as usize].as_str()));
        number
    }
}
