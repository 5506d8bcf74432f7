//! Finds a topic's true leader, and so its true end, by asking the brokers that hold its copies one by one.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
    sync::Arc,
    time::Duration,
};

use kafkatable_log::Error;
use parking_lot::Mutex;
use rdkafka::error::KafkaResult;

use crate::{
    Settings,
    handle::Renewing,
    pinned::{self, Pinned},
    view::{Broker, BrokerId, TopicInfo, proven_leader},
};

pub(crate) struct Leaders {
    settings: Settings,
    /// Every broker that was ever listed, at its latest address.
    links: Mutex<BTreeMap<BrokerId, Arc<Link>>>,
    topics: Mutex<HashMap<String, Known>>,
}

struct Link {
    broker: Broker,
    client: Renewing<Pinned>,
}

#[derive(Clone, Default)]
struct Known {
    /// The last that any broker gave. It only says whom to ask.
    info: Option<TopicInfo>,
    in_sync_min: Option<usize>,
}

impl Leaders {
    pub fn new(settings: &Settings) -> Self {
        Self { settings: settings.clone(), links: Mutex::default(), topics: Mutex::default() }
    }

    pub fn note_brokers(&self, brokers: &[Broker]) {
        let mut links = self.links.lock();
        for broker in brokers {
            if links.get(&broker.id).is_none_or(|link| link.broker != *broker) {
                links.insert(broker.id, Arc::new(Link { broker: broker.clone(), client: Renewing::default() }));
            }
        }
    }

    pub fn note_info(&self, topic: &str, info: &TopicInfo) {
        self.topics.lock().entry(topic.to_owned()).or_default().info = Some(info.clone());
    }

    pub fn note_in_sync_min(&self, topic: &str, in_sync_min: usize) {
        self.topics.lock().entry(topic.to_owned()).or_default().in_sync_min = Some(in_sync_min);
    }

    pub fn knows_copies(&self, topic: &str) -> bool {
        self.known(topic).info.is_some()
    }

    /// Without the topic's `min.insync.replicas`, every copy has to answer.
    pub fn needs_in_sync_min(&self, topic: &str) -> bool {
        let known = self.known(topic);
        known.in_sync_min.is_none() && known.info.is_some_and(|info| info.copies.len() > 1)
    }

    /// Every broker that was ever listed, as `bootstrap.servers` takes them.
    pub fn all_addresses(&self) -> String {
        Broker::list(self.links.lock().values().map(|link| &link.broker))
    }

    fn known(&self, topic: &str) -> Known {
        self.topics.lock().get(topic).cloned().unwrap_or_default()
    }

    /// The offsets that the topic covers, with every record that was committed before this call. Each broker that is
    /// asked gets `limit`.
    pub fn span(&self, topic: &str, limit: Duration) -> Result<Range<i64>, Error> {
        // The proof must come before the question. In the other order, this could happen:
        // 1. We ask broker A for the end. It has been replaced as leader, so it gives an old one.
        // 2. A catches up, and becomes the leader again.
        // 3. The copies confirm that A leads, and we take the old end for the true one.
        let leader = self.prove(topic, limit)?;
        let (low, high) = self
            .ask(&leader, |client| client.fetch_watermarks(topic, 0, limit))?
            .map_err(|error| Error::request("find the end of", topic, error))?;
        Ok(low..high)
    }

    fn prove(&self, topic: &str, limit: Duration) -> Result<Arc<Link>, Error> {
        let known = self.known(topic);
        let (mut views, mut answered, mut said) = (Vec::new(), BTreeMap::new(), Vec::new());
        for link in known.info.as_ref().map(|info| self.links_to_copies(info)).unwrap_or_default() {
            let id = link.broker.id;
            let Ok(metadata) = self.ask(&link, |client| client.fetch_metadata(Some(topic), limit))? else {
                said.push(format!("broker {id} at {} does not answer", link.broker.address()));
                continue;
            };
            let Some(info) = TopicInfo::read(&metadata, topic)? else {
                said.push(format!("broker {id} does not know the topic"));
                continue;
            };
            said.push(match info.leader {
                ..0 => format!("broker {id} says that it has no leader"),
                leader => format!("broker {id} says that broker {leader} leads it"),
            });
            let working = Broker::all_in(&metadata);
            self.note_info(topic, &info);
            views.push((id, info));
            answered.insert(id, (link, working));
            if let Some((leader, working)) =
                proven_leader(&views, known.in_sync_min).and_then(|leader| answered.remove(&leader))
            {
                self.note_brokers(&working);
                self.settings.bootstrap().set_working(Broker::list(&working));
                return Ok(leader);
            }
        }
        let reason = if said.is_empty() { "no broker that holds it is known".to_owned() } else { said.join(", ") };
        Err(Error::request("confirm the end of", topic, reason))
    }

    /// The leader comes first, since it has to be asked anyway, and those that have not been answering come last.
    fn links_to_copies(&self, info: &TopicInfo) -> Vec<Arc<Link>> {
        let all = self.links.lock();
        let mut links: Vec<_> = info.copies.iter().filter_map(|copy| all.get(copy).cloned()).collect();
        links.sort_by_cached_key(|link| {
            let id = link.broker.id;
            (link.client.is_failing(), id != info.leader, !info.in_sync.contains(&id))
        });
        links
    }

    fn ask<T>(&self, link: &Link, question: impl FnOnce(&Pinned) -> KafkaResult<T>) -> Result<KafkaResult<T>, Error> {
        let client = link.client.get(None, |_| pinned::connect(&self.settings, &link.broker))?;
        let answer = question(&client);
        link.client.note(answer.is_ok());
        Ok(answer)
    }
}
