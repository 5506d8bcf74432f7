use std::net::Ipv4Addr;

use crate::frame;
use bytes::{BufMut, Bytes};
use kafka_protocol::{
    ResponseError,
    messages::{
        DescribeConfigsRequest, FetchRequest, MetadataRequest, ProduceRequest, RequestHeader, ResponseHeader,
        TopicName,
        describe_configs_request::DescribeConfigsResource,
        fetch_request::{FetchPartition, FetchTopic},
        metadata_request::MetadataRequestTopic,
        produce_request::{PartitionProduceData, TopicProduceData},
    },
    protocol::{Decodable, HeaderVersion, Request, StrBytes, encode_request_header_into_buffer},
};
use kafkatable_log::{Record, segment};
use tempfile::TempDir;

use crate::Node;

const TOPIC: StrBytes = StrBytes::from_static_str("t");

/// A node with one empty topic.
fn node() -> (TempDir, Node) {
    let folder = tempfile::tempdir().unwrap();
    let node = Node::open((Ipv4Addr::LOCALHOST, 0).into(), folder.path()).unwrap();
    node.store.lock().create(&TOPIC, Default::default()).unwrap();
    (folder, node)
}

async fn exchange(node: &Node, sent: &[u8]) -> Result<Bytes, String> {
    let mut received = Vec::new();
    node.serve(tokio::io::join(sent, &mut received)).await.map_err(|error| format!("{error:#}"))?;
    Ok(received.into())
}

fn header<R: Request>(version: i16) -> RequestHeader {
    RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version)
}

async fn call<R: Request>(node: &Node, version: i16, request: &R) -> Result<R::Response, String> {
    let sent = frame::build(|out| {
        encode_request_header_into_buffer(out, &header::<R>(version))?;
        request.encode(out, version)
    });
    let mut received = exchange(node, &sent.unwrap()).await?.slice(4..);
    ResponseHeader::decode(&mut received, R::Response::header_version(version)).unwrap();
    Ok(R::Response::decode(&mut received, version).unwrap())
}

/// Writes one record of this size, and returns the error code.
async fn produce(node: &Node, bytes: usize) -> i16 {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = segment::Writer::create(folder.path(), 0).unwrap();
    writer.push(Record { offset: 0, timestamp_ms: 0, value: Some(&vec![1; bytes]) }).unwrap();
    writer.finish(1).unwrap();
    let batch = std::fs::read(segment::path(folder.path(), 0)).unwrap();
    let data = PartitionProduceData::default().with_records(Some(batch.into()));
    let topic = TopicProduceData::default().with_name(TopicName(TOPIC)).with_partition_data(vec![data]);
    let request = ProduceRequest::default().with_acks(1).with_topic_data(vec![topic]);
    call(node, 9, &request).await.unwrap().responses[0].partition_responses[0].error_code
}

/// How many batches of a million bytes come back when the partition is named `times` times.
async fn fetch(node: &Node, times: usize, max_bytes: i32) -> usize {
    let wanted = FetchPartition::default().with_partition_max_bytes(i32::MAX);
    let topic = FetchTopic::default().with_topic(TopicName(TOPIC)).with_partitions(vec![wanted; times]);
    let request = FetchRequest::default().with_max_bytes(max_bytes).with_topics(vec![topic]);
    let partitions = call(node, 11, &request).await.unwrap().responses.remove(0).partitions;
    assert!(partitions.iter().all(|data| data.error_code == 0));
    partitions.iter().flat_map(|data| &data.records).map(Bytes::len).sum::<usize>() / 1_000_000
}

#[tokio::test]
async fn a_huge_count_is_refused_although_the_frame_has_a_byte_for_each_element() {
    let sent = frame::build(|out| {
        encode_request_header_into_buffer(out, &header::<MetadataRequest>(1)).map(|()| {
            out.put_i32(1 << 20);
            out.put_bytes(0, 2 << 20);
        })
    });
    let error = exchange(&node().1, &sent.unwrap()).await.map(|received| received.len()).unwrap_err();
    assert!(error.contains("over 64 KiB of fields") && error.contains("Array length (1048576)"), "{error}");
}

#[tokio::test]
async fn names_and_records_do_not_count_as_fields() {
    let (_folder, node) = node();
    let topic = MetadataRequestTopic::default().with_name(Some(TopicName("n".repeat(200).into())));
    let request = MetadataRequest::default().with_topics(Some(vec![topic; 1000]));
    assert_eq!(call(&node, 9, &request).await.unwrap().topics.len(), 1000);
    assert_eq!(produce(&node, 5 << 20).await, ResponseError::MessageTooLarge.code());
}

#[tokio::test]
async fn a_fetch_is_bounded_however_often_it_names_a_partition() {
    let (_folder, node) = node();
    assert_eq!(produce(&node, 1_000_000).await, 0);
    assert_eq!(fetch(&node, 100, i32::MAX).await, 17);
    assert_eq!(fetch(&node, 100, 2_500_000).await, 3);
    assert_eq!(fetch(&node, 100, 0).await, 1, "a consumer always makes progress");
}

#[tokio::test]
async fn a_topic_is_described_once_however_often_it_is_named() {
    let resource = DescribeConfigsResource::default().with_resource_name(TOPIC);
    let request = DescribeConfigsRequest::default().with_resources(vec![resource; 2]);
    let results = call(&node().1, 1, &request).await.unwrap().results;
    let seen: Vec<_> = results.iter().map(|result| (result.error_code, result.configs.len())).collect();
    assert_eq!(seen, [(0, 3), (ResponseError::InvalidRequest.code(), 0)]);
}

#[tokio::test]
async fn another_protocol_is_refused_with_a_reason() {
    let error = exchange(&node().1, b"GET / HTTP/1.1\r\n\r\n").await.unwrap_err();
    assert!(error.contains("not Kafka's protocol"), "{error}");
}
