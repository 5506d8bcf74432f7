//! The data folder: which topics exist.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use kafka_protocol::ResponseError;
use kafkatable_log::{Error, segment::Partition};

use crate::topic::{Settings, TopicLog, storage_failed};

pub struct Store {
    folder: PathBuf,
    topics: BTreeMap<String, TopicLog>,
    created: u64,
    _lock: File,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::file(folder))?;
        let refuse = |reason: &str| Error::File { path: folder.to_owned(), reason: reason.to_owned() };
        if folder.join("meta.properties").exists() {
            return Err(refuse("this is Apache Kafka's own data folder; serve an export of it instead"));
        }
        let lock = File::open(folder).map_err(Error::file(folder))?;
        lock.try_lock().map_err(|_| refuse("another broker is using this folder"))?;
        let mut topics = BTreeMap::new();
        for entry in fs::read_dir(folder).map_err(Error::file(folder))? {
            let path = entry.map_err(Error::file(folder))?.path();
            if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix("-0")) {
                topics.insert(name.to_owned(), TopicLog::open(&path, 0)?);
            }
        }
        Ok(Self { folder: folder.to_owned(), topics, created: 0, _lock: lock })
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.topics.keys()
    }

    pub fn partition(&mut self, topic: &str, partition: i32) -> Result<&mut TopicLog, ResponseError> {
        self.topics.get_mut(topic).filter(|_| partition == 0).ok_or(ResponseError::UnknownTopicOrPartition)
    }

    pub fn create(&mut self, name: &str, settings: Settings) -> Result<(), ResponseError> {
        if name.is_empty() || !kafkatable_log::Topics::is_legal(name) {
            return Err(ResponseError::InvalidTopicException);
        }
        if self.topics.contains_key(name) {
            return Err(ResponseError::TopicAlreadyExists);
        }
        let folder = Partition::folder(&self.folder, name);
        self.created += 1;
        fs::create_dir(&folder).map_err(Error::file(&folder)).map_err(storage_failed)?;
        let mut log = TopicLog::open(&folder, self.created).map_err(storage_failed)?;
        log.set_settings(settings)?;
        self.topics.insert(name.to_owned(), log);
        Ok(())
    }

    pub fn delete(&mut self, name: &str) -> Result<(), ResponseError> {
        self.topics.remove(name).ok_or(ResponseError::UnknownTopicOrPartition)?;
        let folder = Partition::folder(&self.folder, name);
        fs::remove_dir_all(&folder).map_err(Error::file(&folder)).map_err(storage_failed)
    }
}
