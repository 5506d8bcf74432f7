//! What one broker believes about a topic, and when such beliefs together prove who leads it.

use kafkatable_log::Error;
use rdkafka::{error::RDKafkaErrorCode, metadata::Metadata};

pub type BrokerId = i32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Broker {
    pub id: BrokerId,
    pub host: String,
    pub port: i32,
}

impl Broker {
    /// The brokers that an answer lists as working, by id.
    pub fn all_in(metadata: &Metadata) -> Vec<Self> {
        let listed = metadata.brokers().iter();
        let mut all: Vec<_> = listed.map(|it| Self { id: it.id(), host: it.host().into(), port: it.port() }).collect();
        all.sort();
        all
    }

    pub fn address(&self) -> String {
        let Self { host, port, .. } = self;
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }

    /// As `bootstrap.servers` takes them.
    pub fn list<'a>(brokers: impl IntoIterator<Item = &'a Self>) -> String {
        brokers.into_iter().map(Self::address).collect::<Vec<_>>().join(",")
    }
}

/// A topic as one broker sees it. The leader and the copies are those of its first partition.
#[derive(Clone, Debug)]
pub struct TopicInfo {
    pub partitions: usize,
    /// -1 while there is none.
    pub leader: BrokerId,
    pub copies: Vec<BrokerId>,
    pub in_sync: Vec<BrokerId>,
}

impl TopicInfo {
    /// `None` if the topic does not exist.
    pub(crate) fn read(metadata: &Metadata, topic: &str) -> Result<Option<Self>, Error> {
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match (found.error().map(RDKafkaErrorCode::from), found.partitions()) {
            (Some(RDKafkaErrorCode::UnknownTopicOrPartition), _) | (None, []) => Ok(None),
            (_, all @ [first, ..]) => Ok(Some(Self {
                partitions: all.len(),
                leader: first.leader(),
                copies: first.replicas().to_vec(),
                in_sync: first.isr().to_vec(),
            })),
            (Some(code), []) => Err(Error::request("look up", topic, code)),
        }
    }
}

/// The broker that must hold every record which was committed before these views were asked for, if they prove one.
///
/// A leader's own view is no proof, because it never learns that it was replaced while it is cut off. Either of these
/// is one, where `in_sync_min` is the topic's `min.insync.replicas`:
/// - The copies that do not name this leader are too few to have committed a record under another.
/// - The leader has enough copies in sync, and all of them name it. Its successor would have been one of them.
pub(crate) fn proven_leader(views: &[(BrokerId, TopicInfo)], in_sync_min: Option<usize>) -> Option<BrokerId> {
    let is_proven = |(broker, own): &&(BrokerId, TopicInfo)| {
        let agrees = |copy: &BrokerId| views.iter().any(|(other, view)| other == copy && view.leader == *broker);
        let others = own.copies.iter().filter(|copy| !agrees(copy)).count();
        let in_sync_min = in_sync_min.map(|min| min.min(own.copies.len()));
        own.leader == *broker
            && (others < in_sync_min.unwrap_or(1)
                || in_sync_min.is_some_and(|min| own.in_sync.len() >= min && own.in_sync.iter().all(agrees)))
    };
    views.iter().find(is_proven).map(|&(broker, _)| broker)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each view is a broker, the leader that it names, and the copies that it takes to be in sync.
    fn proven(views: &[(BrokerId, BrokerId, &[BrokerId])], in_sync_min: Option<usize>) -> Option<BrokerId> {
        let view = |&(broker, leader, in_sync): &(_, _, &[_])| {
            (broker, TopicInfo { partitions: 1, leader, copies: vec![1, 2, 3], in_sync: in_sync.to_vec() })
        };
        proven_leader(&views.iter().map(view).collect::<Vec<_>>(), in_sync_min)
    }

    #[test]
    fn a_leader_that_only_names_itself_proves_nothing() {
        for in_sync_min in [None, Some(1), Some(2)] {
            assert_eq!(proven(&[(1, 1, &[1, 2, 3])], in_sync_min), None);
        }
        // Kafka may have elected a copy that had dropped out of too small a set.
        assert_eq!(proven(&[(1, 1, &[1])], Some(2)), None);
    }

    #[test]
    fn the_other_copies_outvote_a_leader_that_was_cut_off() {
        let views = [(1, 1, &[1, 2, 3][..]), (2, 3, &[2, 3]), (3, 3, &[2, 3])];
        assert_eq!(proven(&views, Some(2)), Some(3));
        assert_eq!(proven(&views, Some(1)), Some(3));
        assert_eq!(proven(&views[..2], Some(2)), None);
    }

    #[test]
    fn a_silent_copy_is_excused_only_if_it_cannot_have_committed_alone() {
        let views = [(1, 1, &[1, 2, 3][..]), (2, 1, &[1, 2, 3])];
        assert_eq!([None, Some(1), Some(2)].map(|min| proven(&views, min)), [None, None, Some(1)]);
        assert_eq!(proven(&[(1, 1, &[1])], Some(1)), Some(1));
    }
}
