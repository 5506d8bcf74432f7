//! The settings that a table's topics need so that Kafka keeps all their records, in one order.

use std::collections::BTreeMap;

use kafkatable_log::Error;

use crate::{
    Cluster, Setting,
    admin::{BATCH_MAX_BYTES, IN_SYNC_MIN},
};

const RETENTION_LIMITS: [&str; 2] = ["retention.ms", "retention.bytes"];
const UNLIMITED: &str = "-1";
const UNCLEAN_ELECTION: &str = "unclean.leader.election.enable";
/// Below this there would be no room for a snapshot's part.
const BATCH_LIMIT_MIN_BYTES: usize = 4096;

type Change = (&'static str, &'static str);

/// The ways of losing records that the operator has chosen to live with. By default there are none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Accepted {
    /// A retention limit that was set on a topic.
    pub retention: bool,
    /// Unclean elections, and writes that are acknowledged with one copy of several.
    pub lost_writes: bool,
}

pub(crate) fn for_new_topic(copies: i32) -> [Change; 6] {
    [
        (RETENTION_LIMITS[0], UNLIMITED),
        (RETENTION_LIMITS[1], UNLIMITED),
        ("cleanup.policy", "delete"),
        (IN_SYNC_MIN, if copies > 1 { "2" } else { "1" }),
        (UNCLEAN_ELECTION, "false"),
        // Kafka's default, in case this cluster's is below the size of the longest request.
        (BATCH_MAX_BYTES, "1048588"),
    ]
}

/// Refuses a topic with several partitions or with compaction. Returns its settings and its number of copies.
pub(crate) fn check_order(cluster: &Cluster, name: &str) -> Result<(BTreeMap<String, Setting>, usize), Error> {
    let unfit = |problem: String| Err(Error::Unfit { topic: name.to_owned(), problem });
    let info = cluster.info(name)?;
    if let Some(info) = info.as_ref().filter(|info| info.partitions != 1) {
        return unfit(format!(
            "has {} partitions; only a single partition puts its records in one order",
            info.partitions
        ));
    }
    let settings = cluster.topic_settings(name)?;
    match settings.get("cleanup.policy").filter(|policy| policy.value.contains("compact")) {
        Some(policy) => {
            unfit(format!("has cleanup.policy={}; compaction deletes records that the table needs", policy.value))
        }
        None => Ok((settings, info.map_or(1, |info| info.copies.len()))),
    }
}

/// The changes that an existing topic needs. A harmful setting is put right if the topic only inherits it from the
/// broker, and refused if someone has set it on the topic.
pub(crate) fn repairs(cluster: &Cluster, name: &str, accepted: Accepted) -> Result<Vec<Change>, Error> {
    let (settings, copies) = check_order(cluster, name)?;
    repairs_for(&settings, copies, accepted).map_err(|problem| Error::Unfit { topic: name.to_owned(), problem })
}

fn repairs_for(settings: &BTreeMap<String, Setting>, copies: usize, accepted: Accepted) -> Result<Vec<Change>, String> {
    let mut changes = Vec::new();
    let refusal = |(name, right): Change, harm: &str, flag: &str| {
        format!("has {name}={}, so {harm}. Set it to {right}, or pass --accept-{flag}", settings[name].value)
    };
    for change @ (name, _) in RETENTION_LIMITS.map(|name| (name, UNLIMITED)) {
        match settings.get(name).filter(|setting| !setting.value.starts_with('-')) {
            Some(setting) if !setting.explicit => changes.push(change),
            Some(_) if !accepted.retention => {
                return Err(refusal(change, "Kafka will delete records that the table needs", "retention"));
            }
            _ => {}
        }
    }
    for (change @ (name, _), harmful) in [((UNCLEAN_ELECTION, "false"), "true"), ((IN_SYNC_MIN, "2"), "1")] {
        // Releases up to 0.2.0 set this themselves on the topics that they made with two copies.
        let may_be_ours = name == IN_SYNC_MIN && copies == 2;
        match settings.get(name).filter(|setting| setting.value.eq_ignore_ascii_case(harmful)) {
            Some(_) if copies == 1 || accepted.lost_writes => {}
            Some(setting) if !setting.explicit || may_be_ours => changes.push(change),
            Some(_) => return Err(refusal(change, "a broker's failure can lose acknowledged writes", "lost-writes")),
            None => {}
        }
    }
    match settings.get(BATCH_MAX_BYTES).and_then(Setting::number) {
        Some(limit @ ..BATCH_LIMIT_MIN_BYTES) => {
            Err(format!("has {BATCH_MAX_BYTES}={limit}; a table needs at least {BATCH_LIMIT_MIN_BYTES}"))
        }
        _ => Ok(changes),
    }
}

/// What was changed, and why, for the log.
pub(crate) fn describe(topic: &str, changes: &[Change]) -> String {
    let sentence = |&(name, value): &Change| match value {
        UNLIMITED => format!("set the retention of {topic} to unlimited, as it had inherited a limit from the broker"),
        _ => format!("set {name}={value} on {topic}, as it could have lost acknowledged writes"),
    };
    let mut sentences: Vec<_> = changes.iter().map(sentence).collect();
    sentences.dedup();
    sentences.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repairs(setting: Change, explicit: bool, copies: usize, accepted: Accepted) -> Result<Vec<Change>, String> {
        let settings = BTreeMap::from([(setting.0.to_owned(), Setting { value: setting.1.to_owned(), explicit })]);
        repairs_for(&settings, copies, accepted)
    }

    #[test]
    fn a_setting_that_loses_writes_is_put_right_if_inherited_and_refused_if_chosen() {
        for (harmful, right) in [((UNCLEAN_ELECTION, "true"), "false"), ((IN_SYNC_MIN, "1"), "2")] {
            assert_eq!(repairs(harmful, false, 3, Accepted::default()), Ok(vec![(harmful.0, right)]));
            assert!(repairs(harmful, true, 3, Accepted::default()).unwrap_err().contains(harmful.0));
            assert_eq!(repairs(harmful, true, 3, Accepted { lost_writes: true, retention: false }), Ok(vec![]));
            assert_eq!(repairs(harmful, true, 1, Accepted::default()), Ok(vec![]));
        }
    }

    #[test]
    fn a_topic_that_an_earlier_release_made_with_two_copies_is_put_right() {
        assert_eq!(repairs((IN_SYNC_MIN, "1"), true, 2, Accepted::default()), Ok(vec![(IN_SYNC_MIN, "2")]));
    }
}
