//! Asks Kafka for the log's end up to five times a second, and takes the replica out of service while Kafka is away or the
//! replica is behind. The question goes to several brokers, so even an idle replica learns of a new leader.

use std::{
    thread,
    time::{Duration, Instant},
};

use kafkatable_kafka::Cluster;

use crate::{
    Error,
    lag::{BEHIND_AFTER, Lag, Stall},
    shared::{Shared, Status},
};

const INTERVAL: Duration = Duration::from_millis(200);
/// While records keep coming Kafka is plainly there, and the question is asked only this often, to measure the lag.
const BUSY_INTERVAL: Duration = Duration::from_secs(1);
const ANSWER_LIMIT: Duration = Duration::from_millis(1000);
/// A broker that has just started may deny a topic for a moment.
const GONE_AFTER: Duration = Duration::from_secs(1);
/// Longer than a write may take, so that only a call whose record never comes back waits this long.
const CALL_LIMIT: Duration = Duration::from_secs(10);
/// After a failed write, a barrier is written this often until one comes back.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

pub fn run(shared: &Shared, cluster: &Cluster, topic: &str) -> Result<(), Error> {
    let next_offset = || shared.core.lock().table.offset() + 1;
    let (mut lag, mut stall) = (Lag::default(), Stall::default());
    let (mut gone_since, mut probed) = (None, None::<Instant>);
    loop {
        let before = next_offset();
        let answer = cluster.span_within(topic, ANSWER_LIMIT);
        let (now, next, condition) = (Instant::now(), next_offset(), shared.core.lock().condition);
        let end = answer.as_ref().ok().map(|span| span.end);
        if let Some(end) = end {
            shared.metrics.lag.set((end - next).max(0));
        }

        // Records that keep coming show that Kafka is there, only slow.
        let failure = answer.as_ref().err().filter(|_| next == before);
        if failure.is_some() != condition.kafka_away {
            match failure {
                Some(error) => tracing::warn!("Kafka is away, and calls fail until it is back: {error}"),
                None => tracing::info!("Kafka is back"),
            }
            shared.update(|condition| condition.kafka_away = failure.is_some());
        }

        // Neither a replay nor the time for which Kafka was away counts as lag.
        if !condition.caught_up || failure.is_some() {
            lag = Lag::default();
        } else if lag.is_behind(next, end, now) != condition.behind {
            if !condition.behind {
                tracing::warn!(
                    "this replica is over {BEHIND_AFTER:?} behind the log, and calls fail until it catches up"
                );
            }
            shared.update(|condition| condition.behind = !condition.behind);
        }

        let expects_records = end.is_some_and(|end| end > next || condition.write_failed);
        if stall.is_time_to_reconnect(next, expects_records, now) {
            tracing::warn!("no record of {topic} has come since offset {}; connecting to Kafka anew", next - 1);
            cluster.reconnect();
        }
        if condition.write_failed && end.is_some() && probed.is_none_or(|probed| now - probed >= PROBE_INTERVAL) {
            probed = Some(now);
            shared.ask_for_barrier();
        }

        if answer.is_ok() || !matches!(cluster.info_within(topic, ANSWER_LIMIT / 4), Ok(None)) {
            gone_since = None;
        } else if gone_since.get_or_insert_with(Instant::now).elapsed() > GONE_AFTER {
            return Err(Error::Deleted(topic.to_owned()));
        }
        if let Some(limit) = Instant::now().checked_sub(CALL_LIMIT) {
            shared.core.lock().calls.fail_before(limit);
        }
        if failure.is_some() {
            thread::sleep(INTERVAL / 10);
        } else {
            sleep_while_records_come(shared, next);
        }
    }
}

fn sleep_while_records_come(shared: &Shared, mut next: i64) {
    let started = Instant::now();
    loop {
        thread::sleep(INTERVAL);
        let core = shared.core.lock();
        let before = std::mem::replace(&mut next, core.table.offset() + 1);
        if next == before || core.condition.status() != Status::Serving || started.elapsed() >= BUSY_INTERVAL {
            return;
        }
    }
}
