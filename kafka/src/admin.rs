//! Makes, changes, trims and deletes topics, and reads their settings.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use kafkatable_log::Error;
use pollster::block_on;
use rdkafka::{
    Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, AlterConfig, ConfigSource, NewTopic, ResourceSpecifier, TopicReplication},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
};

use crate::{
    Cluster,
    cluster::{ELECTION_PATIENCE, PATIENCE},
    handle::Context,
    retry::{PAUSE, retry},
};

pub(crate) const IN_SYNC_MIN: &str = "min.insync.replicas";
pub(crate) const BATCH_MAX_BYTES: &str = "max.message.bytes";

/// One setting of a topic.
#[derive(Clone, Debug)]
pub struct Setting {
    pub value: String,
    /// Whether it was set on the topic, and not inherited from the broker.
    pub explicit: bool,
}

impl Setting {
    pub(crate) fn number(&self) -> Option<usize> {
        self.value.parse().ok()
    }
}

impl Cluster {
    /// Makes a request that is safe to repeat. librdkafka sends it to one broker, and to the same again after that
    /// has died, so after a silence it is told to look up the brokers anew.
    fn administer<T>(
        &self,
        limit: Duration,
        request: impl Fn(&AdminClient<Context>, &AdminOptions) -> KafkaResult<T>,
    ) -> Result<KafkaResult<T>, Error> {
        let started = Instant::now();
        let options = AdminOptions::new().request_timeout(Some(limit)).operation_timeout(Some(limit));
        loop {
            let admin = self.admin_client()?;
            let result = request(&admin, &options);
            let code = result
                .as_ref()
                .err()
                .and_then(|error| if let KafkaError::AdminOp(code) = error { Some(*code) } else { None });
            let was_silent =
                matches!(code, Some(RDKafkaErrorCode::OperationTimedOut | RDKafkaErrorCode::BrokerTransportFailure));
            if !was_silent
                || started.elapsed() > ELECTION_PATIENCE
                || admin.inner().fetch_metadata(None, PATIENCE).is_err()
            {
                return Ok(result);
            }
        }
    }

    /// Creates a topic with one partition. Returns false if it existed.
    pub fn create(&self, topic: &str, copies: i32, settings: &[(&str, &str)]) -> Result<bool, Error> {
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(copies));
        let new = settings.iter().fold(new, |new, (name, value)| new.set(name, value));
        let results = self.administer(PATIENCE, |admin, options| block_on(admin.create_topics([&new], options)))?;
        match results.map_err(|error| Error::request("create", topic, error))?.pop() {
            Some(Err((_, RDKafkaErrorCode::TopicAlreadyExists))) => Ok(false),
            Some(Err((_, code))) => Err(Error::request("create", topic, code)),
            _ => Ok(true),
        }
    }

    /// Deletes a topic, if it exists.
    pub fn delete(&self, topic: &str) -> Result<(), Error> {
        let results = self.administer(PATIENCE, |admin, options| block_on(admin.delete_topics(&[topic], options)))?;
        match results.map_err(|error| Error::request("delete", topic, error))?.pop() {
            Some(Err((_, code))) if code != RDKafkaErrorCode::UnknownTopicOrPartition => {
                Err(Error::request("delete", topic, code))
            }
            _ => Ok(()),
        }
    }

    /// Drops all records before `offset`.
    pub fn trim(&self, topic: &str, offset: i64) -> Result<(), Error> {
        let failed = |error| Error::request("trim", topic, error);
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(topic, 0, Offset::Offset(offset)).map_err(failed)?;
        patiently(|| {
            let results = self
                .administer(PATIENCE, |admin, options| block_on(admin.delete_records(&partitions, options)))?
                .map_err(failed)?;
            results.elements().iter().try_for_each(|partition| partition.error()).map_err(failed)
        })
    }

    pub fn topic_settings(&self, topic: &str) -> Result<BTreeMap<String, Setting>, Error> {
        let action = "read the settings of";
        patiently(|| {
            let results = self.administer(PATIENCE / 4, |admin, options| {
                block_on(admin.describe_configs([&ResourceSpecifier::Topic(topic)], options))
            })?;
            let resources = results.map_err(|error| Error::request(action, topic, error))?;
            let entries = resources.into_iter().flatten().flat_map(|resource| resource.entries);
            let settings: BTreeMap<_, _> = entries
                .filter_map(|entry| {
                    Some((
                        entry.name,
                        Setting { value: entry.value?, explicit: entry.source == ConfigSource::DynamicTopic },
                    ))
                })
                .collect();
            // rdkafka drops the broker's error, and gives no entries.
            let hidden = || Error::request(action, topic, "the broker gave none; is DescribeConfigs allowed?");
            if let Some(in_sync_min) = settings.get(IN_SYNC_MIN).and_then(Setting::number) {
                self.leaders.note_in_sync_min(topic, in_sync_min);
            }
            if settings.is_empty() { Err(hidden()) } else { Ok(settings) }
        })
    }

    /// Changes some settings. The request resets all that it does not name, so the topic's others are sent along.
    pub fn change_settings(&self, topic: &str, changes: &[(&str, &str)]) -> Result<(), Error> {
        let current = self.topic_settings(topic)?;
        let kept =
            current.iter().filter(|(_, setting)| setting.explicit).map(|(name, setting)| (&**name, &*setting.value));
        let request = kept
            .chain(changes.iter().copied())
            .fold(AlterConfig::new(ResourceSpecifier::Topic(topic)), |request, (name, value)| request.set(name, value));
        let action = "change the settings of";
        self.administer(PATIENCE, |admin, options| block_on(admin.alter_configs([&request], options)))?
            .map_err(|error| Error::request(action, topic, error))?;
        // Reading them back shows a refusal, which rdkafka does not pass on.
        patiently(|| {
            let now = self.topic_settings(topic)?;
            let took =
                changes.iter().all(|(name, value)| now.get(*name).is_some_and(|setting| setting.value == *value));
            if took {
                Ok(())
            } else {
                Err(Error::request(action, topic, "they stayed as they were; is AlterConfigs allowed?"))
            }
        })
    }
}

/// Repeats a request for a while: a change takes a moment to reach all brokers.
fn patiently<T>(request: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    retry(PATIENCE, PAUSE, request, Result::is_err)
}
