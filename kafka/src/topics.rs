//! The names of a table's topics.

use std::collections::BTreeSet;

use crate::Error;

/// Kafka's limit on a topic's name, less our longest suffix.
const PREFIX_MAX_BYTES: usize = 249 - "snapshotsOrdering".len();

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Snapshot,
    Parts,
    Ordering,
    Operations,
}

impl Topic {
    /// In the order in which to read their ends: nothing in a topic refers past the end that a later one has then.
    pub const ALL: [Self; 4] = [Self::Snapshot, Self::Parts, Self::Ordering, Self::Operations];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topics {
    prefix: String,
    names: [String; 4],
}

impl Topics {
    /// The table under `prefix`. The plural spellings are used only where they alone exist.
    pub fn new(prefix: &str, existing: &BTreeSet<String>) -> Result<Self, Error> {
        Self::check_prefix(prefix)?;
        let pick = |singular: &str, plural: &str| {
            let (singular, plural) = (format!("{prefix}{singular}"), format!("{prefix}{plural}"));
            if existing.contains(&plural) && !existing.contains(&singular) { plural } else { singular }
        };
        let names = [
            pick("snapshot", "snapshots"),
            format!("{prefix}snapshotParts"),
            pick("snapshotOrdering", "snapshotsOrdering"),
            format!("{prefix}operations"),
        ];
        Ok(Self { prefix: prefix.to_owned(), names })
    }

    /// The table under `prefix`, or else the only one, among the topics that exist at `place`.
    pub fn find(prefix: Option<&str>, existing: &BTreeSet<String>, place: &str) -> Result<Self, Error> {
        let tables: Vec<_> = existing.iter().filter_map(|name| name.strip_suffix("operations")).collect();
        let listed = format!("{:?}{}", &tables[..tables.len().min(8)], if tables.len() > 8 { " and more" } else { "" });
        match (prefix, tables.as_slice()) {
            (Some(prefix), _) if tables.contains(&prefix) => Self::new(prefix, existing),
            (None, [only]) => Self::new(only, existing),
            (Some(prefix), _) => {
                Err(Error::Table(format!("{place} has no topic {prefix}operations; its tables: {listed}")))
            }
            (None, []) => Err(Error::Table(format!("{place} holds no table: no topic's name ends in \"operations\""))),
            (None, _) => Err(Error::Table(format!("{place} holds several tables; choose with --prefix from {listed}"))),
        }
    }

    /// Whether Kafka allows these characters in a topic's name.
    pub fn is_legal(name: &str) -> bool {
        name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    }

    pub fn check_prefix(prefix: &str) -> Result<(), Error> {
        if prefix.len() <= PREFIX_MAX_BYTES && Self::is_legal(prefix) {
            return Ok(());
        }
        let rule = format!("up to {PREFIX_MAX_BYTES} of the characters a-z, A-Z, 0-9, '.', '_' and '-'");
        Err(Error::Table(format!("the prefix {prefix:?} cannot start a topic's name, which takes {rule}")))
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn name(&self, topic: Topic) -> &str {
        &self.names[topic as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn existing(names: &[&str]) -> BTreeSet<String> {
        names.iter().map(|&name| name.to_owned()).collect()
    }

    #[test]
    fn the_plural_is_used_only_where_it_alone_exists() {
        let topics = Topics::new("g", &existing(&["gsnapshots", "gsnapshotsOrdering", "gsnapshotOrdering"])).unwrap();
        assert_eq!((topics.name(Topic::Snapshot), topics.name(Topic::Ordering)), ("gsnapshots", "gsnapshotOrdering"));
    }

    #[test]
    fn the_prefix_is_found_only_if_there_is_one_table() {
        assert_eq!(Topics::find(None, &existing(&["aoperations", "other"]), "here").unwrap().prefix(), "a");
        let error = Topics::find(None, &existing(&["aoperations", "boperations"]), "here").unwrap_err();
        assert!(error.to_string().contains("--prefix"));
    }
}
