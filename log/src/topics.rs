//! The names of a table's topics. They record its shape, so no table can be opened as another.

use std::collections::BTreeSet;

use kafkatable_protocol::{Description, Kind, Shape, Shard};

use crate::Error;

/// Kafka's limit on a topic's name.
const NAME_MAX_BYTES: usize = 249;
/// For a table of counters without shards. Others have longer names.
const PREFIX_MAX_BYTES: usize = NAME_MAX_BYTES - "snapshotsOrdering".len();
const LISTED_MAX: usize = 8;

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

    /// Its usual spelling first. Under no prefix does a Java replica's topic have the name of a string table's.
    fn spellings(self, kind: Kind) -> &'static [&'static str] {
        match (kind, self) {
            (Kind::Counters, Self::Snapshot) => &["snapshot", "snapshots"],
            (Kind::Counters, Self::Parts) => &["snapshotParts"],
            (Kind::Counters, Self::Ordering) => &["snapshotOrdering", "snapshotsOrdering"],
            (Kind::Counters, Self::Operations) => &["operations"],
            (Kind::Strings, Self::Snapshot) => &["stringSnapshot"],
            (Kind::Strings, Self::Parts) => &["stringSnapshotParts"],
            (Kind::Strings, Self::Ordering) => &["stringSnapshotOrdering"],
            (Kind::Strings, Self::Operations) => &["stringOperations"],
        }
    }

    /// The prefix, the kind and the shard, if `name` is this topic of some table.
    pub fn parse(self, name: &str) -> Option<(&str, Kind, Shard)> {
        let sharded = name.rsplit_once('-').and_then(|(rest, end)| Some((rest, end.replace("of", "/").parse().ok()?)));
        let shard = sharded.map_or(Shard::WHOLE, |(_, shard)| shard);
        let rest = name.strip_suffix(&ending(shard))?;
        let prefix = |kind| self.spellings(kind).iter().find_map(|spelling| rest.strip_suffix(spelling));
        Kind::ALL.into_iter().find_map(|kind| Some((prefix(kind)?, kind, shard)))
    }
}

/// It comes last, so that no prefix leads a replica that knows nothing of shards to one.
fn ending(shard: Shard) -> String {
    if shard == Shard::WHOLE { String::new() } else { format!("-{}of{}", shard.number(), shard.shards()) }
}

/// The topics of one shard, or of a whole table that has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topics {
    prefix: String,
    kind: Kind,
    shard: Shard,
    names: [String; 4],
}

impl Topics {
    /// The plural spellings are used only where they alone exist.
    pub fn new(prefix: &str, kind: Kind, shard: Shard, existing: &BTreeSet<String>) -> Result<Self, Error> {
        Self::check_prefix(prefix)?;
        let names = Topic::ALL.map(|topic| {
            let name = |spelling| format!("{prefix}{spelling}{}", ending(shard));
            let spellings = topic.spellings(kind);
            spellings.iter().map(name).find(|name| existing.contains(name)).unwrap_or_else(|| name(&spellings[0]))
        });
        if let Some(long) = names.iter().find(|name| name.len() > NAME_MAX_BYTES) {
            return Err(Error::Table(format!(
                "the prefix makes {long} longer than Kafka's {NAME_MAX_BYTES} characters"
            )));
        }
        Ok(Self { prefix: prefix.to_owned(), kind, shard, names })
    }

    /// Every shard of any shape that has a topic under `prefix`, in their order.
    pub fn under(prefix: &str, existing: &BTreeSet<String>) -> Result<Vec<Self>, Error> {
        let parsed = existing.iter().flat_map(|name| Topic::ALL.map(|topic| topic.parse(name))).flatten();
        let found: BTreeSet<_> =
            parsed.filter(|&(of, ..)| of == prefix).map(|(_, kind, shard)| (Shape::of(kind, shard), shard)).collect();
        found.into_iter().map(|(shape, shard)| Self::new(prefix, shape.kind, shard, existing)).collect()
    }

    /// The table under `prefix`, or else the only one, among the topics that exist at `place`. Returns those of its
    /// shards that have an operations topic there, in their order; there is at least one.
    pub fn find(prefix: Option<&str>, existing: &BTreeSet<String>, place: &str) -> Result<Vec<Self>, Error> {
        let prefixes: BTreeSet<_> = existing.iter().filter_map(|name| Some(Topic::Operations.parse(name)?.0)).collect();
        let tables = Vec::from_iter(prefixes);
        let more = if tables.len() > LISTED_MAX { " and more" } else { "" };
        let listed = format!("{:?}{more}", &tables[..tables.len().min(LISTED_MAX)]);
        let refuse = |problem: String| Err(Error::Table(format!("{place} {problem}")));
        let prefix = match (prefix, tables.as_slice()) {
            (Some(prefix), _) if tables.contains(&prefix) => prefix,
            (None, [only]) => only,
            (Some(prefix), _) => {
                return refuse(format!(
                    "has no topic {prefix}operations, nor any other table under that prefix; its tables: {listed}"
                ));
            }
            (None, []) => return refuse("holds no table: no topic's name ends in \"operations\"".to_owned()),
            (None, _) => return refuse(format!("holds several tables; choose with --prefix from {listed}")),
        };
        let mut shards = Self::under(prefix, existing)?;
        shards.retain(|topics| existing.contains(topics.name(Topic::Operations)));
        match shards.iter().find(|other| other.shape() != shards[0].shape()) {
            Some(other) => refuse(format!(
                "has two tables under the prefix {prefix:?}: {}, and {}; delete the topics of one",
                shards[0].shape(),
                other.shape()
            )),
            None => Ok(shards),
        }
    }

    /// Whether Kafka allows a topic's name to start like this.
    pub fn is_legal(name: &str) -> bool {
        name.len() <= NAME_MAX_BYTES && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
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

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn shard(&self) -> Shard {
        self.shard
    }

    pub fn shape(&self) -> Shape {
        Shape::of(self.kind, self.shard)
    }

    /// What a replica on these topics says that it holds, apart from its cluster.
    pub fn description(&self) -> Description {
        Description { kind: self.kind, shard: self.shard, prefix: Some(self.prefix.clone()), cluster: None }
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
        let names = existing(&["gsnapshots", "gsnapshotsOrdering", "gsnapshotOrdering"]);
        let topics = Topics::new("g", Kind::Counters, Shard::WHOLE, &names).unwrap();
        assert_eq!((topics.name(Topic::Snapshot), topics.name(Topic::Ordering)), ("gsnapshots", "gsnapshotOrdering"));
    }

    #[test]
    fn the_prefix_is_found_only_if_there_is_one_table() {
        assert_eq!(Topics::find(None, &existing(&["aoperations", "other"]), "here").unwrap()[0].prefix(), "a");
        let error = Topics::find(None, &existing(&["aoperations", "bstringOperations"]), "here").unwrap_err();
        assert!(error.to_string().contains("--prefix"));
    }

    #[test]
    fn names_tell_the_shape_and_only_plain_counters_have_one_that_java_can_open() {
        for (kind, shard) in Kind::ALL.into_iter().flat_map(|kind| ["1/1", "2/12"].map(|shard| (kind, shard))) {
            let topics = Topics::new("a-1of2", kind, shard.parse().unwrap(), &existing(&[])).unwrap();
            let name = topics.name(Topic::Operations);
            assert_eq!(name.ends_with("operations"), topics.shape() == Shape::default());
            assert_eq!(Topics::find(None, &existing(&[name]), "here").unwrap(), [topics]);
        }
        for other in ["operations-1of1", "operations-02of8", "operations-9of8", "operations-old"] {
            assert_eq!(Topic::Operations.parse(other), None, "{other}");
        }
    }

    #[test]
    fn two_shapes_under_one_prefix_are_no_table() {
        let error = Topics::find(None, &existing(&["operations-1of2", "operations-1of4"]), "here").unwrap_err();
        assert!(error.to_string().contains("counters in 2 shards, and counters in 4 shards"), "{error}");
    }
}
