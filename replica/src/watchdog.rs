//! Asks Kafka for the log's end a few times a second: to fail calls fast while it is away, and to measure the lag.

use std::{
    thread,
    time::{Duration, Instant},
};

use kafkatable_kafka::Cluster;

use crate::{Error, shared::Shared};

const INTERVAL: Duration = Duration::from_millis(200);
const ANSWER_LIMIT: Duration = Duration::from_millis(1000);
/// A broker that has just started may deny a topic for a moment.
const GONE_AFTER: Duration = Duration::from_secs(1);
/// Longer than a write may take, so that only a call whose record never comes back waits this long.
const CALL_LIMIT: Duration = Duration::from_secs(10);

pub fn run(shared: &Shared, cluster: &Cluster, topic: &str) -> Result<(), Error> {
    let applied = || shared.core.lock().table.offset();
    // Read now: while a broker is down, this question can take seconds.
    let setting = cluster.topic_settings(topic).ok().and_then(|mut settings| settings.remove("min.insync.replicas"));
    let in_sync_min = setting.and_then(|setting| setting.value.parse().ok()).unwrap_or(1);
    let mut away = false;
    let mut gone_since = None;
    loop {
        let before = applied();
        let answer = cluster.span_within(topic, ANSWER_LIMIT);
        if let Ok(span) = &answer {
            shared.metrics.lag.set((span.end - 1 - applied()).max(0));
        }
        // Records that keep coming show that Kafka is there, only slow.
        let failure = match &answer {
            Ok(_) => write_obstacle(shared, cluster, topic, in_sync_min),
            Err(error) => (applied() == before).then(|| error.to_string()),
        };
        if failure.is_some() != away {
            away = !away;
            match failure {
                Some(error) => tracing::warn!("Kafka is away, and calls fail until it is back: {error}"),
                None => tracing::info!("Kafka is back"),
            }
            shared.update(|condition| condition.kafka_away = away);
        }
        if answer.is_ok() || !matches!(cluster.info_within(topic, ANSWER_LIMIT / 4), Ok(None)) {
            gone_since = None;
        } else if gone_since.get_or_insert_with(Instant::now).elapsed() > GONE_AFTER {
            return Err(Error::Deleted(topic.to_owned()));
        }
        if let Some(limit) = Instant::now().checked_sub(CALL_LIMIT) {
            shared.core.lock().calls.fail_before(limit);
        }
        thread::sleep(if away { INTERVAL / 10 } else { INTERVAL });
    }
}

/// After a failed write: why Kafka takes none although it answers, if that is so.
fn write_obstacle(shared: &Shared, cluster: &Cluster, topic: &str, in_sync_min: usize) -> Option<String> {
    let write_failed = std::mem::take(&mut shared.core.lock().condition.write_failed);
    let info = write_failed.then(|| cluster.info_within(topic, ANSWER_LIMIT).ok()).flatten().flatten();
    let lacks_copies = info.is_some_and(|info| info.in_sync < in_sync_min.min(info.copies));
    shared.core.lock().condition.write_failed |= lacks_copies;
    lacks_copies.then(|| format!("too few copies of {topic} are in sync"))
}
