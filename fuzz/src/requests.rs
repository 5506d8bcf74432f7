//! Sound requests of each kind and version, for the fuzzer to start from.

use bytes::Bytes;
use kafka_protocol::{
    messages::{
        alter_configs_request::{AlterConfigsResource, AlterableConfig},
        create_topics_request::{CreatableTopic, CreatableTopicConfig},
        delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic},
        describe_configs_request::DescribeConfigsResource,
        fetch_request::{FetchPartition, FetchTopic},
        list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic},
        metadata_request::MetadataRequestTopic,
        produce_request::{PartitionProduceData, TopicProduceData},
        *,
    },
    protocol::{Request, StrBytes, encode_request_header_into_buffer},
};

const TOPIC: StrBytes = StrBytes::from_static_str("t");
const SETTING: StrBytes = StrBytes::from_static_str("retention.ms");

/// Each conversation makes a topic, writes `batch` to it, and goes on with one more request.
pub fn conversations(batch: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let name = || TopicName(TOPIC);
    let setting = CreatableTopicConfig::default().with_name(SETTING);
    let topic = CreatableTopic::default().with_name(name()).with_configs(vec![setting]);
    let create = versions(&CreateTopicsRequest::default().with_topics(vec![topic]));

    let data = PartitionProduceData::default().with_records(Some(Bytes::copy_from_slice(batch)));
    let topic = TopicProduceData::default().with_name(name()).with_partition_data(vec![data]);
    let produce = versions(&ProduceRequest::default().with_acks(1).with_topic_data(vec![topic]));

    let wanted = FetchPartition::default().with_partition_max_bytes(1 << 20);
    let topic = FetchTopic::default().with_topic(name()).with_partitions(vec![wanted]);
    let fetch = versions(&FetchRequest::default().with_max_wait_ms(100).with_topics(vec![topic]));

    let wanted = ListOffsetsPartition::default().with_timestamp(-1);
    let list = ListOffsetsTopic::default().with_name(name()).with_partitions(vec![wanted]);
    let before = DeleteRecordsPartition::default().with_offset(1);
    let trim = DeleteRecordsTopic::default().with_name(name()).with_partitions(vec![before]);
    let metadata = MetadataRequestTopic::default().with_name(Some(name()));
    let describe = DescribeConfigsResource::default().with_resource_name(TOPIC);
    let setting = AlterableConfig::default().with_name(SETTING);
    let alter = AlterConfigsResource::default().with_resource_name(TOPIC).with_configs(vec![setting]);
    let delete = versions(&DeleteTopicsRequest::default().with_topic_names(vec![name()]));

    let start = [create[0].clone(), produce[0].clone()];
    let made_anew = [&start[..], &fetch[..1], &delete[..1], &start, &fetch[..1]].concat();
    let last = [
        create,
        produce,
        fetch,
        delete,
        versions(&ListOffsetsRequest::default().with_topics(vec![list])),
        versions(&DeleteRecordsRequest::default().with_topics(vec![trim])),
        versions(&MetadataRequest::default().with_topics(Some(vec![metadata]))),
        versions(&DescribeConfigsRequest::default().with_resources(vec![describe])),
        versions(&AlterConfigsRequest::default().with_resources(vec![alter])),
        versions(&ApiVersionsRequest::default()),
        versions(&InitProducerIdRequest::default()),
        versions(&FindCoordinatorRequest::default()),
    ];
    last.into_iter().flatten().map(|last| [&start[..], &[last]].concat()).chain([made_anew]).collect()
}

/// The request in each version that can hold it.
fn versions<R: Request>(request: &R) -> Vec<Vec<u8>> {
    let encode = |version| {
        let mut out = Vec::new();
        let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
        encode_request_header_into_buffer(&mut out, &header).and_then(|()| request.encode(&mut out, version)).ok()?;
        Some(out)
    };
    (R::VERSIONS.min..=R::VERSIONS.max).filter_map(encode).collect()
}
