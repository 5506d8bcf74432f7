//! The requests that write, read and drop records.

use std::{collections::HashMap, pin::pin, time::Duration};

use bytes::Bytes;
use kafka_protocol::{
    ResponseError,
    messages::{
        DeleteRecordsRequest, DeleteRecordsResponse, FetchRequest, FetchResponse, ListOffsetsRequest,
        ListOffsetsResponse, ProduceRequest, ProduceResponse, TopicName,
        delete_records_response::{DeleteRecordsPartitionResult, DeleteRecordsTopicResult},
        fetch_response::{FetchableTopicResponse, PartitionData},
        list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse},
        produce_response::{PartitionProduceResponse, TopicProduceResponse},
    },
};
use tokio::time::{Instant, timeout_at};

use crate::Node;

const EARLIEST: i64 = -2;
const LATEST: i64 = -1;
/// The records in one response. Its last batch may run over this.
const FETCH_MAX_BYTES: i32 = 16 << 20;

/// The incarnation of each topic that a connection has fetched from.
pub type Fetched = HashMap<TopicName, u64>;

/// An error's code, or 0.
pub fn code<T>(result: &Result<T, ResponseError>) -> i16 {
    result.as_ref().err().map_or(0, ResponseError::code)
}

pub fn produce(node: &Node, request: &ProduceRequest) -> ProduceResponse {
    let mut store = node.store.lock();
    let topics = request.topic_data.iter().map(|topic| {
        let partitions = topic.partition_data.iter().map(|partition| {
            let batches = partition.records.as_deref().unwrap_or_default();
            let base = store.partition(&topic.name, partition.index).and_then(|log| log.append(batches));
            PartitionProduceResponse::default()
                .with_index(partition.index)
                .with_error_code(code(&base))
                .with_base_offset(base.unwrap_or(-1))
        });
        TopicProduceResponse::default().with_name(topic.name.clone()).with_partition_responses(partitions.collect())
    });
    let response = ProduceResponse::default().with_responses(topics.collect());
    node.changed.notify_waiters();
    response
}

/// Waits until there are records or an error to give, or the request's time is up.
pub async fn fetch(node: &Node, request: &FetchRequest, fetched: &mut Fetched) -> anyhow::Result<FetchResponse> {
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    loop {
        let changed = pin!(node.changed.notified());
        let response = fetch_now(node, request, fetched)?;
        let mut partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        let has_news =
            partitions.any(|data| data.error_code != 0 || data.records.as_ref().is_some_and(|bytes| !bytes.is_empty()));
        if has_news || timeout_at(deadline, changed).await.is_err() {
            return Ok(response);
        }
    }
}

fn fetch_now(node: &Node, request: &FetchRequest, fetched: &mut Fetched) -> anyhow::Result<FetchResponse> {
    let mut store = node.store.lock();
    let mut topics = Vec::new();
    let mut room_bytes = request.max_bytes.clamp(1, FETCH_MAX_BYTES) as usize;
    for topic in &request.topics {
        // Without topic ids, a broken connection is the only way to tell a consumer that this is another log.
        if let Ok(log) = store.partition(&topic.topic, 0) {
            let seen = *fetched.entry(topic.topic.clone()).or_insert(log.incarnation);
            anyhow::ensure!(
                seen == log.incarnation,
                "it was reading {:?}, which has been made anew",
                topic.topic.as_str()
            );
        }
        let partitions = topic.partitions.iter().map(|wanted| {
            let data = PartitionData::default().with_partition_index(wanted.partition);
            let read = store.partition(&topic.topic, wanted.partition).and_then(|log| {
                let limit_bytes = room_bytes.min(wanted.partition_max_bytes.max(0) as usize);
                let records = if room_bytes == 0 { Bytes::new() } else { log.read(wanted.fetch_offset, limit_bytes)? };
                room_bytes = room_bytes.saturating_sub(records.len());
                Ok((log.span(), records))
            });
            match read {
                Ok((span, records)) => data
                    .with_log_start_offset(span.start)
                    .with_high_watermark(span.end)
                    .with_last_stable_offset(span.end)
                    .with_records(Some(records)),
                Err(error) => data.with_error_code(error.code()).with_high_watermark(-1),
            }
        });
        topics.push(
            FetchableTopicResponse::default().with_topic(topic.topic.clone()).with_partitions(partitions.collect()),
        );
    }
    Ok(FetchResponse::default().with_responses(topics))
}

pub fn list_offsets(node: &Node, request: ListOffsetsRequest) -> ListOffsetsResponse {
    let mut store = node.store.lock();
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let offset = store.partition(&topic.name, wanted.partition_index).and_then(|log| match wanted.timestamp {
                EARLIEST => Ok(log.span().start),
                LATEST => Ok(log.span().end),
                _ => Err(ResponseError::UnsupportedForMessageFormat),
            });
            ListOffsetsPartitionResponse::default()
                .with_partition_index(wanted.partition_index)
                .with_error_code(code(&offset))
                .with_offset(offset.unwrap_or(-1))
        });
        ListOffsetsTopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    ListOffsetsResponse::default().with_topics(topics.collect())
}

pub fn delete_records(node: &Node, request: DeleteRecordsRequest) -> DeleteRecordsResponse {
    let mut store = node.store.lock();
    let topics = request.topics.iter().map(|topic| {
        let partitions = topic.partitions.iter().map(|wanted| {
            let start = store
                .partition(&topic.name, wanted.partition_index)
                .and_then(|log| log.trim(if wanted.offset == LATEST { log.span().end } else { wanted.offset }));
            DeleteRecordsPartitionResult::default()
                .with_partition_index(wanted.partition_index)
                .with_error_code(code(&start))
                .with_low_watermark(start.unwrap_or(-1))
        });
        DeleteRecordsTopicResult::default().with_name(topic.name.clone()).with_partitions(partitions.collect())
    });
    DeleteRecordsResponse::default().with_topics(topics.collect())
}
