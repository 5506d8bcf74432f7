//! The checker's own copy of what a watcher holds. It shares no logic with the client library's.

use std::path::Path;

use compact_str::CompactString;
use foldhash::HashMap;
use kafkatable_runfolder::{
    history::Ending,
    watched::{self, Delivery},
};

use crate::{Error, digest::Digest, model::Model, names::Names};

#[derive(Clone, Default)]
pub struct Mirror {
    values: HashMap<CompactString, i32>,
    pub digest: Digest,
}

/// Hands each delivery of a file to `visit`, with the mirror that it leaves. `keys` gives the hashes.
pub fn follow(path: &Path, keys: &Names, mut visit: impl FnMut(&Delivery, &Mirror)) -> Result<Ending, Error> {
    let mut mirrors = HashMap::<Option<u32>, Mirror>::default();
    Ok(watched::read(path, |delivery| {
        let mirror = mirrors.entry(delivery.watcher).or_default();
        if delivery.whole || delivery.watcher.is_none() {
            *mirror = Mirror::default();
        }
        for (key, &value) in delivery.keys.iter().zip(&delivery.values) {
            let before = mirror.values.insert(key.into(), value).unwrap_or(0);
            mirror.digest.change_value(keys.hash(key), before, value);
        }
        visit(&delivery, mirror);
    })?)
}

impl Mirror {
    /// The lowest key in which it differs from the model's keys under `prefix`, with the model's value and its own.
    pub fn first_difference(&self, model: &Model, prefix: &str) -> Option<(String, i32, i32)> {
        let expected = |key: &str| if key.starts_with(prefix) { model.value_of(key) } else { 0 };
        let observed = |key: &str| self.values.get(key).copied().unwrap_or(0);
        let known = (0..model.keys.len() as u32).map(|key| model.keys.name(key));
        let keys = known.chain(self.values.keys().map(CompactString::as_str));
        let key = keys.filter(|key| expected(key) != observed(key)).min()?;
        Some((key.to_owned(), expected(key), observed(key)))
    }
}
