//! Questions to a cluster about its topics.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use kafkatable_log::Error;
use rdkafka::{
    admin::AdminClient,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    metadata::Metadata,
};

use crate::{
    Settings, TopicInfo,
    handle::{Context, Handle, Renewing},
    leaders::Leaders,
    retry::{PAUSE, retry},
    view::Broker,
};

/// How long a cluster may stay silent before it counts as unreachable.
pub(crate) const PATIENCE: Duration = Duration::from_secs(8);
/// How long a topic may be without a leader. By default Kafka takes 9 s just to notice that a broker has died.
pub(crate) const ELECTION_PATIENCE: Duration = Duration::from_secs(60);

type MetadataClient = Handle<BaseConsumer<Context>>;

pub struct Cluster {
    settings: Settings,
    /// It never fetches, so its questions do not queue behind a fetch.
    metadata_client: Renewing<MetadataClient>,
    admin: Renewing<Handle<AdminClient<Context>>>,
    pub(crate) leaders: Leaders,
    brokers: Vec<String>,
}

impl Cluster {
    /// Fails with the reason if no broker answers, or if it turns our credentials down.
    pub fn connect(settings: &Settings) -> Result<Arc<Self>, Error> {
        let settings = settings.afresh();
        let (metadata_client, admin, leaders) = (Renewing::default(), Renewing::default(), Leaders::new(&settings));
        let mut cluster = Self { settings, metadata_client, admin, leaders, brokers: Vec::new() };
        let brokers = Broker::all_in(&cluster.metadata(None)?);
        cluster.settings.bootstrap().set_working(Broker::list(&brokers));
        cluster.brokers = brokers.into_iter().map(|broker| broker.host).collect();
        Ok(Arc::new(cluster))
    }

    /// Readers and producers that are made from these follow the cluster when its brokers change.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The host that each broker advertised when we connected.
    pub fn broker_hosts(&self) -> &[String] {
        &self.brokers
    }

    /// Has every reader and producer connect anew before it next reads or writes.
    pub fn reconnect(&self) {
        self.settings.bootstrap().outdate_handles();
    }

    fn metadata_client(&self) -> Result<Arc<MetadataClient>, Error> {
        self.metadata_client.get(Some(self.settings.bootstrap().generation()), |was_failing| {
            let mut config = self.settings.for_admin();
            // The brokers that worked last may be the ones that are gone, and all may have new names.
            if was_failing {
                config
                    .set("bootstrap.servers", format!("{},{}", self.settings.address(), self.leaders.all_addresses()));
            }
            Handle::create(&config)
        })
    }

    pub(crate) fn admin_client(&self) -> Result<Arc<Handle<AdminClient<Context>>>, Error> {
        self.admin.get(Some(self.settings.bootstrap().generation()), |_| Handle::create(&self.settings.for_admin()))
    }

    fn ask(&self, metadata_client: &MetadataClient, topic: Option<&str>, limit: Duration) -> KafkaResult<Metadata> {
        let answer = metadata_client.fetch_metadata(topic, limit);
        self.metadata_client.note(answer.is_ok());
        answer.inspect(|metadata| self.leaders.note_brokers(&Broker::all_in(metadata)))
    }

    fn metadata(&self, topic: Option<&str>) -> Result<Metadata, Error> {
        let started = Instant::now();
        loop {
            let metadata_client = self.metadata_client()?;
            // Short at first, so that a refused login is reported at once; then long enough for a distant cluster.
            let error = match self.ask(&metadata_client, topic, Duration::from_millis(500) + started.elapsed() / 2) {
                Ok(metadata) => return Ok(metadata),
                Err(error) => error,
            };
            if login_was_refused(&metadata_client) || started.elapsed() > PATIENCE * 2 / 3 {
                let reason = metadata_client.context().last_error().unwrap_or_else(|| error.to_string());
                return Err(Error::Unreachable { address: self.settings.address().to_owned(), reason });
            }
        }
    }

    pub fn topic_names(&self) -> Result<BTreeSet<String>, Error> {
        Ok(self.metadata(None)?.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    /// The names, once they include `topic`, or when all brokers have had time to hear of it.
    pub(crate) fn topic_names_with(&self, topic: &str) -> Result<BTreeSet<String>, Error> {
        retry(PATIENCE / 4, PAUSE, || self.topic_names(), |names| names.as_ref().is_ok_and(|all| !all.contains(topic)))
    }

    /// What tells this cluster from another, if it says.
    pub fn id(&self) -> Option<String> {
        self.metadata_client().ok()?.client().fetch_cluster_id(PATIENCE / 4)
    }

    /// As one broker sees it. `None` if the topic does not exist.
    pub fn info(&self, topic: &str) -> Result<Option<TopicInfo>, Error> {
        self.info_in(&self.metadata(Some(topic))?, topic)
    }

    /// The same from one question that may take `limit`. It also finds a topic's copies again after they have moved.
    pub fn info_within(&self, topic: &str, limit: Duration) -> Result<Option<TopicInfo>, Error> {
        let metadata = self.ask(&*self.metadata_client()?, Some(topic), limit);
        self.info_in(&metadata.map_err(|error| Error::request("look up", topic, error))?, topic)
    }

    fn info_in(&self, metadata: &Metadata, topic: &str) -> Result<Option<TopicInfo>, Error> {
        Ok(TopicInfo::read(metadata, topic)?.inspect(|info| self.leaders.note_info(topic, info)))
    }

    /// The offsets that a topic covers, with every record that was committed before this call. It fails unless the
    /// topic's copies confirm who leads it. It makes one attempt, in which each question may take `limit`.
    pub fn span_within(&self, topic: &str, limit: Duration) -> Result<Range<i64>, Error> {
        if !self.leaders.knows_copies(topic) && self.info_within(topic, limit)?.is_none() {
            return Err(Error::request("find the end of", topic, "it does not exist"));
        }
        self.leaders.span(topic, limit)
    }

    /// The same, but it waits for a topic that was just created, or that is changing its leader.
    pub fn span(&self, topic: &str) -> Result<Range<i64>, Error> {
        let started = Instant::now();
        let (mut has_asked_for_settings, mut has_warned, mut last_seen) = (false, false, started);
        loop {
            let error = match self.span_within(topic, PATIENCE / 4) {
                Ok(span) => return Ok(span),
                Err(error) => error,
            };
            if matches!(self.info_within(topic, PATIENCE / 8), Ok(Some(_))) {
                last_seen = Instant::now();
                if self.leaders.needs_in_sync_min(topic) && !std::mem::replace(&mut has_asked_for_settings, true) {
                    _ = self.topic_settings(topic);
                    continue;
                }
            }
            if last_seen.elapsed() > PATIENCE || started.elapsed() > ELECTION_PATIENCE {
                return Err(error);
            }
            if last_seen - started > PATIENCE && !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("{error}; trying for up to {ELECTION_PATIENCE:?}");
            }
            thread::sleep(PAUSE);
        }
    }
}

/// Also empties the handle's queue of events.
fn login_was_refused(metadata_client: &MetadataClient) -> bool {
    let refusals = std::iter::from_fn(|| metadata_client.poll(Duration::from_millis(2)))
        .filter(|event| matches!(event, Err(KafkaError::MessageConsumption(RDKafkaErrorCode::Authentication))));
    refusals.count() > 0
}
