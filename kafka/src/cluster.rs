//! Questions to a cluster about its topics, and changes to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

use kafkatable_log::Error;
use pollster::block_on;
use rdkafka::{
    Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, AlterConfig, ConfigSource, NewTopic, ResourceSpecifier, TopicReplication},
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    metadata::Metadata,
};

use crate::{
    Settings,
    handle::{Context, Handle},
};

/// How long a cluster may stay silent before it counts as unreachable.
const PATIENCE: Duration = Duration::from_secs(8);
/// How long a topic may be without a leader. By default Kafka takes 9 s just to notice that a broker has died.
pub(crate) const ELECTION_PATIENCE: Duration = Duration::from_secs(60);

/// One setting of a topic.
#[derive(Clone, Debug)]
pub struct Setting {
    pub value: String,
    /// Whether it was set on the topic, and not inherited from the broker.
    pub explicit: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct TopicInfo {
    pub partitions: usize,
    pub copies: usize,
    pub in_sync: usize,
    pub leader: i32,
}

pub struct Cluster {
    settings: Settings,
    /// It never fetches, so its questions do not queue behind a fetch.
    asker: Handle<BaseConsumer<Context>>,
    admin: OnceLock<Handle<AdminClient<Context>>>,
    brokers: Vec<String>,
}

impl Cluster {
    /// Fails with the reason if no broker answers, or if it turns our credentials down.
    pub fn connect(settings: &Settings) -> Result<Arc<Self>, Error> {
        let asker = Handle::create(&settings.for_admin())?;
        let mut cluster = Self { settings: settings.clone(), asker, admin: OnceLock::new(), brokers: Vec::new() };
        cluster.brokers = cluster.metadata(None)?.brokers().iter().map(|broker| broker.host().to_owned()).collect();
        Ok(Arc::new(cluster))
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The host that each broker advertised when we connected.
    pub fn broker_hosts(&self) -> &[String] {
        &self.brokers
    }

    fn metadata(&self, topic: Option<&str>) -> Result<Metadata, Error> {
        let started = Instant::now();
        loop {
            // Short at first, so that a refused login is reported at once; then long enough for a distant cluster.
            let error = match self.asker.fetch_metadata(topic, Duration::from_millis(500) + started.elapsed() / 2) {
                Ok(metadata) => return Ok(metadata),
                Err(error) => error,
            };
            if self.login_was_refused() || started.elapsed() > PATIENCE * 2 / 3 {
                let reason = self.asker.context().last_error().unwrap_or_else(|| error.to_string());
                return Err(Error::Unreachable { address: self.settings.address().to_owned(), reason });
            }
        }
    }

    /// Also empties the handle's queue of events, which would grow for as long as a broker is away.
    fn login_was_refused(&self) -> bool {
        let refusals = std::iter::from_fn(|| self.asker.poll(Duration::from_millis(2)))
            .filter(|event| matches!(event, Err(KafkaError::MessageConsumption(RDKafkaErrorCode::Authentication))));
        refusals.count() > 0
    }

    pub fn topic_names(&self) -> Result<BTreeSet<String>, Error> {
        Ok(self.metadata(None)?.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    /// The names, once they include `topic`, or when all brokers have had time to hear of it.
    pub(crate) fn topic_names_with(&self, topic: &str) -> Result<BTreeSet<String>, Error> {
        let deadline = Instant::now() + PATIENCE / 4;
        loop {
            let names = self.topic_names()?;
            if names.contains(topic) || Instant::now() >= deadline {
                return Ok(names);
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// What tells this cluster from another, if it says.
    pub fn id(&self) -> Option<String> {
        self.asker.client().fetch_cluster_id(PATIENCE / 4)
    }

    /// `None` if the topic does not exist.
    pub fn info(&self, topic: &str) -> Result<Option<TopicInfo>, Error> {
        Self::info_in(&self.metadata(Some(topic))?, topic)
    }

    /// The same from one question that may take `limit`. It also renews the handle's idea of who leads the topic.
    pub fn info_within(&self, topic: &str, limit: Duration) -> Result<Option<TopicInfo>, Error> {
        let metadata = self.asker.fetch_metadata(Some(topic), limit);
        Self::info_in(&metadata.map_err(|error| Error::request("look up", topic, error))?, topic)
    }

    fn info_in(metadata: &Metadata, topic: &str) -> Result<Option<TopicInfo>, Error> {
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match (found.error().map(RDKafkaErrorCode::from), found.partitions()) {
            (Some(RDKafkaErrorCode::UnknownTopicOrPartition), _) | (None, []) => Ok(None),
            (_, all @ [first, ..]) => Ok(Some(TopicInfo {
                partitions: all.len(),
                copies: first.replicas().len(),
                in_sync: first.isr().len(),
                leader: first.leader(),
            })),
            (Some(code), []) => Err(Error::request("look up", topic, code)),
        }
    }

    /// The offsets that a topic covers, from one question that may take `limit`.
    pub fn span_within(&self, topic: &str, limit: Duration) -> Result<Range<i64>, Error> {
        let answer = self.asker.fetch_watermarks(topic, 0, limit);
        answer.map(|(low, high)| low..high).map_err(|error| {
            self.login_was_refused();
            Error::request("find the end of", topic, error)
        })
    }

    /// The offsets that a topic covers. Waits for one that was just created, or that is changing its leader.
    pub fn span(&self, topic: &str) -> Result<Range<i64>, Error> {
        let started = Instant::now();
        loop {
            let error = match self.span_within(topic, PATIENCE / 4) {
                Ok(span) => return Ok(span),
                Err(error) => error,
            };
            let exists = matches!(self.info_within(topic, PATIENCE / 8), Ok(Some(_)));
            if started.elapsed() > if exists { ELECTION_PATIENCE } else { PATIENCE } {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(20));
        }
    }

    fn admin(&self) -> Result<&AdminClient<Context>, Error> {
        if let Some(admin) = self.admin.get() {
            return Ok(admin);
        }
        let admin = Handle::create(&self.settings.for_admin())?;
        Ok(self.admin.get_or_init(|| admin))
    }

    /// Makes a request that is safe to repeat. librdkafka sends it to one broker, and to the same again after that
    /// has died, so after a silence it is told to look up the brokers anew.
    fn administer<T>(
        &self,
        limit: Duration,
        request: impl Fn(&AdminClient<Context>, &AdminOptions) -> KafkaResult<T>,
    ) -> Result<KafkaResult<T>, Error> {
        let (admin, started) = (self.admin()?, Instant::now());
        let options = AdminOptions::new().request_timeout(Some(limit)).operation_timeout(Some(limit));
        loop {
            let result = request(admin, &options);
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
fn patiently<T>(mut request: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match request() {
            Err(_) if Instant::now() < deadline => thread::sleep(Duration::from_millis(20)),
            result => return result,
        }
    }
}
