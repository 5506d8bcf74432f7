//! A metric's name for each key: `kafkatable.TABLE.KEY`, and never the same one for two keys.
//!
//! Servers strip or fold what is outside `[A-Za-z0-9_.-]`, and Graphite splits at dots. So letters, digits and `-` stay,
//! and every other byte becomes `_` and two hex digits. That never gives `__`, or `_` at the end, which leaves those
//! free to mark a hash, the offset, and the empty key.

use std::fmt::Write;

use aws_lc_rs::digest::{SHA256, digest};
use kafkatable::Shard;

/// collectd cuts names after this, which would merge them.
const NAME_MAX_BYTES: usize = 127;
const TABLE_MAX_BYTES: usize = 60;
/// Of SHA-256, because whoever chooses keys could make those of a faster hash collide.
const HASH_BYTES: usize = 16;

pub struct Names {
    stem: String,
    shard: Shard,
}

impl Names {
    pub fn new(table_prefix: &str, shard: Shard) -> Self {
        let mut stem = "kafkatable.".to_owned();
        let undotted = table_prefix.strip_suffix('.');
        put_segment(&mut stem, undotted.unwrap_or(table_prefix), TABLE_MAX_BYTES);
        // "shop." and "shop" are different tables.
        stem.push_str(if undotted.is_some() { "." } else { "_." });
        Self { stem, shard }
    }

    /// Shards share the names of their keys, which differ, but each has its own offset.
    pub fn offset(&self) -> String {
        match self.shard {
            Shard::WHOLE => format!("{}__offset", self.stem),
            shard => format!("{}__offset-{}", self.stem, shard.number()),
        }
    }

    /// Replaces `name` with that of `key`.
    pub fn key(&self, key: &str, name: &mut String) {
        name.clone_from(&self.stem);
        put_segment(name, key, NAME_MAX_BYTES - self.stem.len());
    }
}

fn put_segment(out: &mut String, text: &str, limit_bytes: usize) {
    let start = out.len();
    if text.is_empty() {
        out.push('_');
    }
    for byte in text.bytes().take(limit_bytes + 1) {
        if byte.is_ascii_alphanumeric() || byte == b'-' {
            out.push(byte.into());
        } else {
            _ = write!(out, "_{byte:02x}");
        }
    }
    if out.len() - start > limit_bytes {
        out.truncate(start + limit_bytes - "__".len() - 2 * HASH_BYTES);
        out.push_str("__");
        digest(&SHA256, text.as_bytes()).as_ref()[..HASH_BYTES].iter().for_each(|byte| _ = write!(out, "{byte:02x}"));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn name(table: &str, key: &str) -> String {
        let mut name = String::new();
        Names::new(table, kafkatable::Shard::WHOLE).key(key, &mut name);
        name
    }

    #[test]
    fn plain_keys_stay_readable() {
        assert_eq!(name("shop.", "Apples-7"), "kafkatable.shop.Apples-7");
        assert_eq!(name("shop", "a.b:1|c"), "kafkatable.shop_.a_2eb_3a1_7cc");
    }

    #[test]
    fn no_two_keys_or_tables_share_a_name() {
        let long = "k".repeat(5000);
        let posing = name("t.", &long).rsplit('.').next().unwrap().to_owned();
        let keys =
            ["", "_", ".", "_2e", "a b", "a_b", "a/b", "a-b", "a\nb:1|g", "__offset", "é", &long, &long[1..], &posing];
        let tables = ["", ".", "t", "t.", "t_.", "t.a", &long[..200]];
        let mut all = BTreeSet::from(tables.map(|table| Names::new(table, kafkatable::Shard::WHOLE).offset()));
        for name in tables.iter().flat_map(|table| keys.map(|key| name(table, key))) {
            assert!(name.len() <= NAME_MAX_BYTES && name.split('.').count() == 3, "{name}");
            assert!(name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)), "{name}");
            assert!(all.insert(name));
        }
    }
}
