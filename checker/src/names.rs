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
        self.find_hashed(name, self.hash(name))
    }

    /// For a caller that needs the name's hash anyway.
    #[inline]
    pub fn find_hashed(&self, name: &str, hash: u64) -> Option<u32> {
        self.numbers.find(hash, |&number| self.name(number) == name).copied()
    }

    #[inline]
    pub fn intern(&mut self, name: &str) -> u32 {
        self.intern_hashed(name, self.hash(name))
    }

    #[inline]
    pub fn intern_hashed(&mut self, name: &str, hash: u64) -> u32 {
        self.find_hashed(name, hash).unwrap_or_else(|| self.add(name, hash))
    }

    fn add(&mut self, name: &str, hash: u64) -> u32 {
        let number = self.names.len().try_into().expect("under 2^32 names");
        self.names.push(name.into());
        self.numbers.insert_unique(hash, number, |&number| self.hasher.hash_one(self.names[number as usize].as_str()));
        number
    }
}
