//! The requests about the node, its topics and their settings.

use std::{
    collections::HashSet,
    time::{SystemTime, UNIX_EPOCH},
};

use kafka_protocol::{
    ResponseError,
    messages::{
        AlterConfigsRequest, AlterConfigsResponse, BrokerId, CreateTopicsRequest, CreateTopicsResponse,
        DeleteTopicsRequest, DeleteTopicsResponse, DescribeConfigsRequest, DescribeConfigsResponse,
        FindCoordinatorRequest, FindCoordinatorResponse, InitProducerIdRequest, InitProducerIdResponse,
        MetadataRequest, MetadataResponse, TopicName,
        alter_configs_response::AlterConfigsResourceResponse,
        create_topics_response::CreatableTopicResult,
        delete_topics_response::DeletableTopicResult,
        describe_configs_response::{DescribeConfigsResourceResult, DescribeConfigsResult},
        metadata_response::{MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic},
    },
    protocol::StrBytes,
};

use crate::{Node, records::code, topic::Settings};

const NODE: BrokerId = BrokerId(1);
const SOURCE_TOPIC: i8 = 1;
const SOURCE_DEFAULT: i8 = 5;

/// What this broker does whatever a topic's settings say.
const DEFAULTS: [(&str, &str); 3] = [("cleanup.policy", "delete"), ("retention.ms", "-1"), ("retention.bytes", "-1")];

fn text(text: impl ToString) -> StrBytes {
    StrBytes::from_string(text.to_string())
}

fn settings<'a>(pairs: impl Iterator<Item = (&'a StrBytes, &'a Option<StrBytes>)>) -> Settings {
    pairs.filter_map(|(name, value)| Some((name.to_string(), value.as_ref()?.to_string()))).collect()
}

pub fn metadata(node: &Node, request: MetadataRequest) -> MetadataResponse {
    let mut store = node.store.lock();
    let names: Vec<_> = match request.topics {
        Some(topics) => topics.into_iter().filter_map(|topic| topic.name).collect(),
        None => store.names().map(|name| TopicName(text(name))).collect(),
    };
    let partition = MetadataResponsePartition::default()
        .with_leader_id(NODE)
        .with_replica_nodes(vec![NODE])
        .with_isr_nodes(vec![NODE]);
    let topics = names.into_iter().map(|name| {
        let found = store.partition(&name, 0).map(|_| vec![partition.clone()]);
        let topic = MetadataResponseTopic::default().with_name(Some(name));
        topic.with_error_code(code(&found)).with_partitions(found.unwrap_or_default())
    });
    let broker = MetadataResponseBroker::default().with_node_id(NODE).with_host(text(node.address.ip()));
    MetadataResponse::default()
        .with_brokers(vec![broker.with_port(node.address.port().into())])
        .with_cluster_id(Some(text(format_args!("kafkatable-embedded-{}", node.address.port()))))
        .with_controller_id(NODE)
        .with_topics(topics.collect())
}

pub fn init_producer(_: &Node, request: InitProducerIdRequest) -> InitProducerIdResponse {
    let response = InitProducerIdResponse::default();
    if request.transactional_id.is_some() {
        tracing::warn!("a client uses transactions, which the embedded broker does not have; it needs Apache Kafka");
        return response.with_error_code(ResponseError::TransactionalIdAuthorizationFailed.code());
    }
    let id = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
    response.with_producer_id(id.into())
}

pub fn find_coordinator(node: &Node, _: FindCoordinatorRequest) -> FindCoordinatorResponse {
    FindCoordinatorResponse::default()
        .with_node_id(NODE)
        .with_host(text(node.address.ip()))
        .with_port(node.address.port().into())
}

pub fn create_topics(node: &Node, request: CreateTopicsRequest) -> CreateTopicsResponse {
    let results = request.topics.iter().map(|topic| {
        let created = match (topic.num_partitions, topic.replication_factor) {
            (2.., _) => Err(ResponseError::InvalidPartitions),
            (_, 2..) => Err(ResponseError::InvalidReplicationFactor),
            _ if request.validate_only => Ok(()),
            _ => {
                node.store.lock().create(&topic.name, settings(topic.configs.iter().map(|one| (&one.name, &one.value))))
            }
        };
        CreatableTopicResult::default()
            .with_name(topic.name.clone())
            .with_error_code(code(&created))
            .with_error_message(None)
    });
    CreateTopicsResponse::default().with_topics(results.collect())
}

pub fn delete_topics(node: &Node, request: DeleteTopicsRequest) -> DeleteTopicsResponse {
    let results = request.topic_names.into_iter().map(|name| {
        DeletableTopicResult::default().with_error_code(code(&node.store.lock().delete(&name))).with_name(Some(name))
    });
    let response = DeleteTopicsResponse::default().with_responses(results.collect());
    node.changed.notify_waiters();
    response
}

pub fn describe_configs(node: &Node, request: DescribeConfigsRequest) -> DescribeConfigsResponse {
    let mut store = node.store.lock();
    let entry = |name: &str, value: &str, source| {
        DescribeConfigsResourceResult::default()
            .with_name(text(name))
            .with_value(Some(text(value)))
            .with_config_source(source)
    };
    let mut described = HashSet::new();
    let results = request.resources.into_iter().map(|resource| {
        let entries = store.partition(&resource.resource_name, 0).and_then(|log| {
            // Else each few bytes of the request would cost another copy of the settings.
            if !described.insert(resource.resource_name.clone()) {
                return Err(ResponseError::InvalidRequest);
            }
            let set = log.settings().iter().map(|(name, value)| entry(name, value, SOURCE_TOPIC));
            let unset = DEFAULTS.iter().filter(|(name, _)| !log.settings().contains_key(*name));
            Ok(set.chain(unset.map(|(name, value)| entry(name, value, SOURCE_DEFAULT))).collect())
        });
        DescribeConfigsResult::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(code(&entries))
            .with_configs(entries.unwrap_or_default())
    });
    DescribeConfigsResponse::default().with_results(results.collect())
}

pub fn alter_configs(node: &Node, request: AlterConfigsRequest) -> AlterConfigsResponse {
    let mut store = node.store.lock();
    let results = request.resources.into_iter().map(|resource| {
        let new = settings(resource.configs.iter().map(|one| (&one.name, &one.value)));
        let changed = store.partition(&resource.resource_name, 0).and_then(|log| log.set_settings(new));
        AlterConfigsResourceResponse::default()
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name)
            .with_error_code(code(&changed))
    });
    AlterConfigsResponse::default().with_responses(results.collect())
}
