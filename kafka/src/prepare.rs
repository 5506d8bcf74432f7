//! Creates a table's topics, and refuses existing ones that would lose its records.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use kafkatable_log::{Error, Log, Topic, Topics, snapshots};
use kafkatable_protocol::{Kind, Shard, Shards, snapshot};

use crate::{Accepted, Acks, Cluster, ClusterLog, Producer, retry::retry, topic_rules};

/// Makes the table under `prefix` ready for a replica of `shard`: creates what is missing, and checks what is there.
///
/// No replica serves before every shard has its topics. So a shard without any is new if no other has a record, and
/// lost if one has.
pub fn prepare_table(
    cluster: &Arc<Cluster>,
    prefix: &str,
    kind: Kind,
    shard: Shard,
    accepted: Accepted,
) -> Result<Topics, Error> {
    let mut existing = cluster.topic_names()?;
    let topics = Topics::new(prefix, kind, shard, &existing)?;
    refuse_other_shape(cluster, &topics, &existing)?;
    // Replicas that start together begin at different shards, and so share the work.
    let in_turn = shard.shards().all().cycle().skip(shard.number()).take(shard.shards().count() - 1);
    let others = in_turn.map(|other| Topics::new(prefix, kind, other, &existing)).collect::<Result<Vec<_>, _>>()?;
    let has_log = |topics: &Topics, existing: &BTreeSet<String>| existing.contains(topics.name(Topic::Operations));
    let made: Vec<_> = others.iter().chain([&topics]).filter(|topics| has_log(topics, &existing)).collect();
    let is_in_use = made.len() == shard.shards().count() || has_records(cluster, &made)?;
    if is_in_use && !has_log(&topics, &existing) {
        // The shard may only seem to be lost:
        // 1. We list the topics, and this shard has none yet.
        // 2. Another replica creates them, starts to serve, and writes a record.
        // 3. We see that record. So we list the topics again.
        existing = cluster.topic_names_with(topics.name(Topic::Operations))?;
        if !has_log(&topics, &existing) {
            return Err(lost_log(&topics, "other shards of its table have records"));
        }
    }
    prepare_shard(cluster, &topics, &existing, accepted)?;
    for other in others.iter().filter(|_| !is_in_use) {
        let existing = cluster.topic_names()?;
        if !has_log(other, &existing) {
            prepare_shard(cluster, other, &existing, accepted)?;
        }
    }
    Ok(topics)
}

fn has_records(cluster: &Cluster, shards: &[&Topics]) -> Result<bool, Error> {
    let mut ends = shards.iter().map(|topics| cluster.span(topics.name(Topic::Operations)).map(|span| span.end > 0));
    ends.find(|has_any| !matches!(has_any, Ok(false))).unwrap_or(Ok(false))
}

fn prepare_shard(
    cluster: &Arc<Cluster>,
    topics: &Topics,
    existing: &BTreeSet<String>,
    accepted: Accepted,
) -> Result<(), Error> {
    let (present, missing): (Vec<_>, Vec<_>) =
        Topic::ALL.into_iter().partition(|&topic| existing.contains(topics.name(topic)));
    // All refusals come before any change.
    let mut repairs = Vec::new();
    for &topic in &present {
        repairs.push((topics.name(topic), topic_rules::repairs(cluster, topics.name(topic), accepted)?));
    }
    let is_new = missing.contains(&Topic::Operations);
    if is_new && !present.is_empty() {
        refuse_unfinished_restore(topics, &present)?;
        refuse_lost_log(cluster, topics)?;
    }
    for (name, changes) in repairs.iter().filter(|(_, changes)| !changes.is_empty()) {
        cluster.change_settings(name, changes)?;
        tracing::info!("{}", topic_rules::describe(name, changes));
    }
    let beside: Vec<_> = missing.iter().copied().filter(|&topic| topic != Topic::Operations).collect();
    let created = create_topics(cluster, topics, &beside)?;
    if is_new {
        write_initial_snapshot(cluster, topics.name(Topic::Snapshot), created.contains(&Topic::Snapshot))?;
        if !create_topics(cluster, topics, &[Topic::Operations])?.is_empty() {
            let (label, prefix) = (topics.shard().label(), topics.prefix());
            tracing::info!("{label}created the topics of a new table under the prefix {prefix:?}");
        }
        // The shape is checked again, because of this race:
        // 1. Two replicas that disagree on the shape start together, and neither sees a topic of the other.
        // 2. Each creates its own topics. Kafka puts all creations in one order.
        // 3. The later one waits for a list that has its own topic. That list has the earlier one's too, so it refuses.
        refuse_other_shape(cluster, topics, &cluster.topic_names_with(topics.name(Topic::Operations))?)?;
    }
    Ok(())
}

/// A prefix has one table. With another count its keys would be looked for in the wrong shards, and found missing.
fn refuse_other_shape(cluster: &Cluster, topics: &Topics, existing: &BTreeSet<String>) -> Result<(), Error> {
    let (prefix, shape, operations) = (topics.prefix(), topics.shape(), topics.name(Topic::Operations));
    let Some(other) = Topics::under(prefix, existing)?.iter().map(Topics::shape).find(|&other| other != shape) else {
        return Ok(());
    };
    // Whatever appeared beside a table that is in use must not keep its replicas from restarting.
    if existing.contains(operations) && cluster.span(operations)?.end > 0 {
        tracing::warn!("the prefix {prefix:?} also has topics for {other}; some replica is set up wrongly");
        return Ok(());
    }
    let shard =
        if other.shards == Shards::ONE { "no --shard".to_owned() } else { format!("--shard N/{}", other.shards) };
    Err(Error::Table(format!(
        "the table under the prefix {prefix:?} holds {other}, not {shape}. Its replicas take --table {} and {shard}; \
         another table needs another prefix",
        other.kind
    )))
}

/// Creates `which` of the topics and waits until they can be used. Returns those that did not exist.
pub fn create_topics(cluster: &Cluster, topics: &Topics, which: &[Topic]) -> Result<Vec<Topic>, Error> {
    let mut created = Vec::new();
    for &topic in which {
        let name = topics.name(topic);
        let is_new = match cluster.broker_hosts().len() {
            ..=1 => create_topic(cluster, name, 1),
            // Only live brokers are listed, so a third may be down just now.
            2 => create_topic(cluster, name, 3).or_else(|_| create_topic(cluster, name, 2)),
            _ => create_topic(cluster, name, 3),
        };
        created.extend(is_new?.then_some(topic));
    }
    which.iter().try_for_each(|&topic| cluster.span(topics.name(topic)).map(drop))?;
    Ok(created)
}

fn create_topic(cluster: &Cluster, name: &str, copies: i32) -> Result<bool, Error> {
    cluster.create(name, copies, &topic_rules::for_new_topic(copies))
}

/// Of replicas that start together, the one that created the topic writes it. The others step in only if it died.
fn write_initial_snapshot(cluster: &Cluster, name: &str, created_by_us: bool) -> Result<(), Error> {
    let (limit, pause) = (Duration::from_secs(if created_by_us { 0 } else { 3 }), Duration::from_millis(5));
    if retry(limit, pause, || cluster.span(name).map(|span| span.end), |end| matches!(end, Ok(0)))? == 0 {
        Producer::new(cluster.settings(), name, Acks::ErrorsOnly)?.append([snapshot::initial()])?;
    }
    Ok(())
}

/// A restore makes the parts topic first, and anyone else makes the snapshot topic before it.
fn refuse_unfinished_restore(topics: &Topics, present: &[Topic]) -> Result<(), Error> {
    if present.contains(&Topic::Snapshot) || !present.contains(&Topic::Parts) {
        return Ok(());
    }
    Err(Error::Table(format!(
        "{}a restore under the prefix {:?} has not finished. Wait for it, or if it broke off, run `kafkatable topics \
         delete` and restore again",
        topics.shard().label(),
        topics.prefix()
    )))
}

/// A lost log is never an empty table.
fn refuse_lost_log(cluster: &Arc<Cluster>, topics: &Topics) -> Result<(), Error> {
    let mut log = ClusterLog::new(cluster, topics.clone());
    let span = log.span(Topic::Snapshot)?;
    // A few, since each of several replicas may have written the initial one.
    let mut was_used = span.start > 0 || span.end > 64 || log.span(Topic::Parts)?.end > 0;
    if !was_used {
        snapshots::scan(&mut log, Topic::Snapshot, span, &mut |found| {
            was_used |= !found.view.is_ok_and(|view| view.header.offset < 0);
        })?;
    }
    let name = topics.name(Topic::Operations);
    // The topic is looked up again, because of this race:
    // 1. We list the topics of a new table, and the operations topic is not among them yet.
    // 2. Another replica creates it, serves, and publishes a snapshot.
    // 3. We find that snapshot, and would take the log for lost.
    if was_used && cluster.info(name)?.is_none() {
        return Err(lost_log(topics, "the table has snapshots"));
    }
    Ok(())
}

fn lost_log(topics: &Topics, sign_of_use: &str) -> Error {
    let problem = format!(
        "is gone, though {sign_of_use}. Its log is lost, and starting empty would hide that. Bring it back from an \
         export with `kafkatable topics restore`, or drop the table with `kafkatable topics delete`"
    );
    Error::Unfit { topic: topics.name(Topic::Operations).to_owned(), problem }
}
