// The table that the examples in this crate's documentation run against. They include this file; the library does not.

/// Starts an embedded broker, and a replica for each shard, inside this process. Returns their addresses.
async fn example_table(kind: kafkatable::Kind, shards: usize) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let broker = kafkatable_broker::Broker::bind(0, folder.path()).await.unwrap();
    let kafka = kafkatable_kafka::Settings::plain(&broker.address().to_string());
    tokio::spawn(async move {
        let _until_the_runtime_ends = folder;
        broker.serve().await
    });
    let start = |shard| {
        let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let config = kafkatable_replica::Config {
            kafka: kafka.clone(),
            name: "r1".to_owned(),
            port: address.port(),
            snapshot_every: 100.try_into().unwrap(),
            prefix: "example.".to_owned(),
            kind,
            shard,
            listen: None,
            start_from: Default::default(),
            accepted: Default::default(),
            snapshot_bytes_per_s: 1 << 20,
            allow_remote_exit: false,
            metrics: None,
            statsd: None,
            tls: None,
        };
        tokio::spawn(kafkatable_replica::run(config, Default::default()));
        address.to_string()
    };
    kafkatable::Shards::new(shards).unwrap().all().map(start).collect()
}
