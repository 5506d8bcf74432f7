//! Writes to any of a cluster's topics, with a producer for each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kafkatable_log::{Admin, Append, Error, Topic, Topics};

use crate::{Acks, Cluster, Producer, create_topics};

pub struct ClusterWriter {
    cluster: Arc<Cluster>,
    acks: Acks,
    /// Each is made on first use.
    producers: BTreeMap<String, Producer>,
}

impl ClusterWriter {
    /// As an [`Admin`] it needs [`Acks::Offsets`].
    pub fn new(cluster: &Arc<Cluster>, acks: Acks) -> Self {
        Self { cluster: Arc::clone(cluster), acks, producers: BTreeMap::new() }
    }

    pub fn producer(&mut self, topic: &str) -> Result<&mut Producer, Error> {
        if !self.producers.contains_key(topic) {
            // Each has threads and connections, and a restore goes through the topics of many shards.
            if self.producers.len() >= Topic::ALL.len() {
                self.producers.clear();
            }
            self.producers.insert(topic.to_owned(), Producer::fitted(&self.cluster, topic, self.acks)?);
        }
        Ok(self.producers.get_mut(topic).expect("it has just been made"))
    }
}

impl Append for ClusterWriter {
    fn record_max_bytes(&mut self, topic: &str) -> Result<usize, Error> {
        Ok(self.producer(topic)?.record_max_bytes())
    }

    fn append(&mut self, topic: &str, record: &[u8]) -> Result<Option<i64>, Error> {
        Ok(self.producer(topic)?.append([record])?.pop())
    }
}

impl Admin for ClusterWriter {
    fn topic_names(&mut self) -> Result<BTreeSet<String>, Error> {
        self.cluster.topic_names()
    }

    fn create_topics(&mut self, topics: &Topics, which: &[Topic]) -> Result<Vec<Topic>, Error> {
        create_topics(&self.cluster, topics, which)
    }

    fn trim(&mut self, topic: &str, offset: i64) -> Result<(), Error> {
        self.cluster.trim(topic, offset)
    }
}
