//! The threads that carry out the machine's outputs on Kafka. Each blocks in librdkafka.

mod reader;

use std::{iter, sync::mpsc::Receiver, time::Duration};

use kafkatable_kafka::{Cluster, ClusterLog, ClusterWriter, Producer};
use kafkatable_log::Topics;
use kafkatable_machine::{Input, Snapshot, SpanAnswer, find_entries};
pub use reader::LogReader;

use crate::driver::{Driver, MonitorJob, QueueJob};

/// How long each broker gets to say where the log ends.
const ANSWER_LIMIT: Duration = Duration::from_secs(1);

pub fn append(driver: &Driver, mut producer: Producer) -> ! {
    producer.warm_up();
    let mut last = None;
    loop {
        let result = producer.append(driver.next_batch(last)).map(drop);
        last = Some(Input::Appended { result, record_max_bytes: producer.record_max_bytes() });
    }
}

pub fn monitor(driver: &Driver, jobs: Receiver<MonitorJob>, cluster: &Cluster, topic: &str) {
    let ask = || match cluster.span_within(topic, ANSWER_LIMIT) {
        Ok(span) => SpanAnswer::Covers(span),
        Err(error) if matches!(cluster.info_within(topic, ANSWER_LIMIT / 4), Ok(None)) => SpanAnswer::Denied(error),
        Err(error) => SpanAnswer::Failed(error),
    };
    for job in jobs {
        match job {
            MonitorJob::AskSpan => driver.step(Input::Span(ask())),
            MonitorJob::Reconnect => cluster.reconnect(),
        }
    }
}

/// `open_log` is called for each reading, since those are rare and a reader has threads and connections.
pub fn queue(
    driver: &Driver,
    jobs: Receiver<QueueJob>,
    mut producer: Producer,
    replica: &str,
    open_log: impl Fn() -> ClusterLog,
) {
    producer.warm_up();
    for job in jobs {
        driver.step(Input::Entries(match job {
            QueueJob::Find(from) => find_entries(&mut open_log(), replica, from),
            QueueJob::Append { record, count } => producer.append(iter::repeat_n(record, count)),
        }));
    }
}

pub fn publish(driver: &Driver, jobs: Receiver<Box<Snapshot>>, mut writer: ClusterWriter, topics: &Topics) {
    for snapshot in jobs {
        let (bytes, result) = snapshot.publish(topics, &mut writer);
        driver.step(Input::Published { result, bytes });
    }
}
