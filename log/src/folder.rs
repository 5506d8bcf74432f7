//! A table's log in a folder of segment files: an export, a backup, or a broker's data folder.

use std::{collections::BTreeSet, fs, ops::Range, path::Path};

use crate::{Error, Log, Topic, Topics, Visit, segment::Partition};

/// A redacted copy has this file beside its topics. It holds the prefix that was kept.
pub(crate) const KEPT_PREFIX_FILE: &str = "kept-prefix";

pub struct FolderLog {
    topics: Topics,
    kept_prefix: Option<String>,
    partitions: Vec<Partition>,
}

impl FolderLog {
    /// The shards of the table under `prefix`, or else of the folder's only one. Their topics' ends are fixed now.
    pub fn open(folder: &Path, prefix: Option<&str>) -> Result<Vec<Self>, Error> {
        let mut entries = BTreeSet::new();
        for entry in fs::read_dir(folder).map_err(Error::file(folder))? {
            entries.extend(entry.map_err(Error::file(folder))?.file_name().into_string());
        }
        let names = entries.iter().filter_map(|entry| entry.strip_suffix("-0")).map(str::to_owned).collect();
        let shards = Topics::find(prefix, &names, &folder.display().to_string())?;
        shards.into_iter().map(|topics| Self::open_shard(folder, topics, &entries)).collect()
    }

    /// Whether the folder has the operations topic of any table.
    pub fn is_in(folder: &Path) -> bool {
        let is_log = |name: &str| name.strip_suffix("-0").and_then(|name| Topic::Operations.parse(name)).is_some();
        fs::read_dir(folder).is_ok_and(|all| all.flatten().any(|entry| is_log(&entry.file_name().to_string_lossy())))
    }

    fn open_shard(folder: &Path, topics: Topics, entries: &BTreeSet<String>) -> Result<Self, Error> {
        let mut partitions = Vec::new();
        for name in Topic::ALL.map(|topic| topics.name(topic)) {
            if entries.contains(&format!("{name}-1")) {
                let problem =
                    "has several partitions; only a single partition puts its records in one order".to_owned();
                return Err(Error::Unfit { topic: name.to_owned(), problem });
            }
            let exists = entries.contains(&format!("{name}-0"));
            partitions.push(if exists {
                Partition::open(&Partition::folder(folder, name))?
            } else {
                Partition::default()
            });
        }
        let path = folder.join(KEPT_PREFIX_FILE);
        let kept_prefix = entries.contains(KEPT_PREFIX_FILE).then(|| fs::read_to_string(&path)).transpose();
        let kept_prefix = kept_prefix.map_err(Error::file(&path))?.map(|text| text.trim().to_owned());
        Ok(Self { topics, kept_prefix, partitions })
    }
}

impl Log for FolderLog {
    fn topics(&self) -> &Topics {
        &self.topics
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        Ok(self.partitions[topic as usize].span())
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        self.partitions[topic as usize].read(offsets, visit)
    }

    fn warnings(&self) -> Vec<String> {
        self.partitions.iter().flat_map(Partition::warnings).collect()
    }

    fn damage(&self) -> Option<Error> {
        self.partitions.iter().find_map(|partition| partition.damage().cloned())
    }

    fn kept_prefix(&self) -> Option<&str> {
        self.kept_prefix.as_deref()
    }
}
