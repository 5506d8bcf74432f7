//! Which part of a table a key belongs to. The hash is part of the protocol, and never changes.

use std::{fmt, num::NonZeroU16, str::FromStr};

use xxhash_rust::xxh64::xxh64;

/// How many shards a table has.
///
/// ```
/// let shards: kafkatable_protocol::Shards = "8".parse().unwrap();
/// assert_eq!(shards.of_key("").to_string(), "2/8");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shards(NonZeroU16);

impl Shards {
    /// A table that is not sharded.
    pub const ONE: Self = Self(NonZeroU16::MIN);
    pub const MAX: usize = 1024;

    pub fn new(count: usize) -> Option<Self> {
        NonZeroU16::new(count.try_into().ok()?).filter(|_| count <= Self::MAX).map(Self)
    }

    #[inline]
    pub fn count(self) -> usize {
        self.0.get().into()
    }

    /// The shard with this number, from 1.
    pub fn numbered(self, number: usize) -> Option<Shard> {
        (1..=self.count()).contains(&number).then(|| Shard { index: number as u16 - 1, shards: self })
    }

    pub fn all(self) -> impl ExactSizeIterator<Item = Shard> + Clone {
        (0..self.0.get()).map(move |index| Shard { index, shards: self })
    }

    /// XXH64 of the key in UTF-8 with seed 0, modulo the count, plus 1.
    #[inline]
    pub fn of_key(self, key: &str) -> Shard {
        if self == Self::ONE {
            return Shard::WHOLE;
        }
        Shard { index: (xxh64(key.as_bytes(), 0) % u64::from(self.0.get())) as u16, shards: self }
    }
}

impl Default for Shards {
    fn default() -> Self {
        Self::ONE
    }
}

impl fmt::Display for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Shards {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().parse().ok().and_then(Self::new);
        parsed.ok_or_else(|| format!("a table has from 1 to {} shards", Self::MAX))
    }
}

/// One shard of so many, written `2/8`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard {
    index: u16,
    shards: Shards,
}

impl Shard {
    /// All of a table that is not sharded.
    pub const WHOLE: Self = Self { index: 0, shards: Shards::ONE };

    /// From 1, as people and topics name it.
    pub fn number(self) -> usize {
        self.index() + 1
    }

    /// From 0, for a list with an entry per shard.
    #[inline]
    pub fn index(self) -> usize {
        self.index.into()
    }

    #[inline]
    pub fn shards(self) -> Shards {
        self.shards
    }

    /// `name` if this shard holds that key, or else the first of `name#1`, `name#2` and so on that it holds.
    pub fn own_key(self, name: &str) -> String {
        let variations = (1_u64..).map(|number| format!("{name}#{number}"));
        std::iter::once(name.to_owned()).chain(variations).find(|key| self.holds(key)).expect("the search has no end")
    }

    #[inline]
    pub fn holds(self, key: &str) -> bool {
        self.shards.of_key(key) == self
    }

    /// What starts a line about this shard: `shard 2/8: `, or nothing for a whole table.
    pub fn label(self) -> String {
        if self == Self::WHOLE { String::new() } else { format!("shard {self}: ") }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number(), self.shards)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, shards) = text.split_once('/').ok_or("a shard is written NUMBER/COUNT, such as 2/8")?;
        let shards: Shards = shards.parse()?;
        let shard = number.trim().parse().ok().and_then(|number| shards.numbered(number));
        shard.ok_or_else(|| format!("the shards are numbered from 1 to {shards}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Python's `xxhash` made the vectors.
    #[test]
    fn keys_go_where_the_published_vectors_say() {
        let mut vectors = csv::Reader::from_reader(&include_bytes!("../proto/shard-vectors.csv")[..]);
        let rows: Vec<_> = vectors.records().map(Result::unwrap).collect();
        assert!(rows.len() >= 10);
        for row in rows {
            let numbers = [2, 4, 8, 1000].map(|count| Shards::new(count).unwrap().of_key(&row[0]).number().to_string());
            assert!(row.iter().skip(2).eq(&numbers), "{row:?}");
        }
    }

    #[test]
    fn a_shard_is_numbered_from_one_up_to_its_count() {
        assert_eq!("8/8".parse::<Shard>().map(|shard| (shard.index(), shard.to_string())), Ok((7, "8/8".into())));
        assert_eq!("1/1".parse(), Ok(Shard::WHOLE));
        for wrong in ["0/8", "9/8", "1/0", "1/1025", "1/65537", "2", "-1/8"] {
            assert!(wrong.parse::<Shard>().is_err(), "{wrong}");
        }
    }
}
