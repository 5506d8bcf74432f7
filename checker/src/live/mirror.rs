//! The checker's own copy of what a watcher holds. It shares no logic with the client library's.

use std::path::Path;

use compact_str::CompactString;
use foldhash::HashMap;
use kafkatable_runfolder::{
    history::Ending,
    watched::{self, Delivery},
};

use crate::{
    Error,
    digest::Digest,
    model::Model,
    names::Names,
    token::{Token, push_excerpt},
};

#[derive(Clone, Default)]
pub struct Mirror {
    values: HashMap<CompactString, Token>,
    /// The start of each string, if messages are to be made.
    excerpts: HashMap<CompactString, String>,
    pub digest: Digest,
}

/// Hands each delivery of a file to `visit`, with the mirror that it leaves. `keys` gives the hashes.
pub fn follow(
    path: &Path,
    keys: &Names,
    for_messages: bool,
    mut visit: impl FnMut(&Delivery, &Mirror),
) -> Result<Ending, Error> {
    let mut mirrors = HashMap::<Option<u32>, Mirror>::default();
    Ok(watched::read(path, |delivery| {
        let mirror = mirrors.entry(delivery.watcher).or_default();
        if delivery.whole || delivery.watcher.is_none() {
            *mirror = Mirror::default();
        }
        for (key, value) in delivery.entries() {
            let token = Token::of(value);
            let before = mirror.values.insert(key.into(), token).unwrap_or_default();
            mirror.digest.change_value(keys.hash(key), before, token);
            if let Some(text) = value.text().filter(|_| for_messages) {
                push_excerpt(mirror.excerpts.entry(key.into()).insert_entry(String::new()).into_mut(), text);
            }
        }
        visit(&delivery, mirror);
    })?)
}

impl Mirror {
    /// The lowest key in which it differs from the model's keys under `prefix`, with the model's value and its own.
    pub fn first_difference(&self, model: &Model, prefix: &str) -> Option<[String; 3]> {
        let expected = |key: &str| if key.starts_with(prefix) { model.value_of(key) } else { Token::NONE };
        let observed = |key: &str| self.values.get(key).copied().unwrap_or_default();
        let keys = model.keys.iter().chain(self.values.keys().map(CompactString::as_str));
        let key = keys.filter(|key| expected(key) != observed(key)).min()?;
        let right = if key.starts_with(prefix) { model.show(key) } else { Token::NONE.show(model.kind, None) };
        Some([key.to_owned(), right, observed(key).show(model.kind, self.excerpts.get(key).map(String::as_str))])
    }
}
