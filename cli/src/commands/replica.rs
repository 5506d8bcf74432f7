use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
use kafkatable::{Kind, Shard};
use kafkatable_replica::{Config, ServerTls, StartFrom, Statsd};

use crate::{
    args::{self, KafkaArgs},
    system,
};

/// Serve a table, or one shard of it. A new table's topics are created
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kafkatable replica localhost:9092 r1 3333 10000 shop.
  kafkatable replica localhost:9092 r1 3334 10000 names. --table strings --shard 2/8")]
pub struct Args {
    /// Kafka's bootstrap address
    kafka: String,
    /// This replica's name, unique in its shard
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// The gRPC port; 0 takes a free one
    port: u16,
    /// Records between snapshots; the same for all replicas of a table
    #[arg(value_name = "X", value_parser = args::snapshot_every, allow_negative_numbers = true)]
    snapshot_every: NonZeroU32,
    /// What the names of the table's topics start with
    #[arg(value_parser = args::prefix)]
    prefix: String,
    /// What the table holds. It is fixed when the table is made
    #[arg(long, value_name = "counters|strings", default_value = "counters")]
    table: Kind,
    /// Hold only this shard, such as 2/8. They are numbered from 1, and their count is fixed when the table is made
    #[arg(long, value_name = "NUMBER/COUNT")]
    shard: Option<Shard>,
    /// The address to listen on [default: 127.0.0.1 if Kafka is on loopback or needs credentials, else 0.0.0.0]
    #[arg(long, value_name = "IP")]
    listen: Option<IpAddr>,
    /// Serve Prometheus metrics here
    #[arg(long, value_name = "HOST:PORT", value_parser = socket_address)]
    metrics: Option<SocketAddr>,
    /// Send every key's total to this statsd server, as a gauge over UDP
    #[arg(long, value_name = "HOST:PORT", value_parser = socket_address)]
    statsd: Option<SocketAddr>,
    /// How often all totals are sent
    #[arg(long, value_name = "TIME", value_parser = args::positive_duration, default_value = "1s", requires = "statsd")]
    statsd_interval: Duration,
    /// Send only the keys that start with this
    #[arg(long, value_name = "TEXT", requires = "statsd")]
    statsd_key_prefix: Option<String>,
    /// Start from the snapshot of this offset, or from offset 0, whatever newer snapshots say
    #[arg(long, value_name = "OFFSET|none")]
    from_snapshot: Option<StartFrom>,
    #[command(flatten)]
    accept: args::AcceptArgs,
    /// The most that this replica's snapshots put on Kafka, in MiB a second
    #[arg(long, value_name = "MIB", default_value = "32")]
    snapshot_cap: NonZeroU32,
    /// Let other machines call exit
    #[arg(long)]
    allow_remote_exit: bool,
    /// Serve TLS with this certificate chain (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Mutual TLS: clients must show a certificate from these authorities
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    #[command(flatten)]
    settings: KafkaArgs,
}

fn socket_address(text: &str) -> Result<SocketAddr, String> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut all| all.next())
        .ok_or_else(|| "give HOST:PORT, such as 127.0.0.1:9100".to_owned())
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        ensure!(
            self.statsd.is_none() || self.table == Kind::Counters,
            "--statsd sends numbers, and a string table has none"
        );
        let config = Config {
            kafka: self.settings.settings(&self.kafka)?,
            name: self.name,
            port: self.port,
            snapshot_every: self.snapshot_every,
            prefix: self.prefix,
            kind: self.table,
            shard: self.shard.unwrap_or(Shard::WHOLE),
            listen: self.listen,
            start_from: self.from_snapshot.unwrap_or_default(),
            accepted: self.accept.accepted(),
            snapshot_bytes_per_s: u64::from(self.snapshot_cap.get()) << 20,
            allow_remote_exit: self.allow_remote_exit,
            metrics: self.metrics,
            statsd: self.statsd.map(|server| Statsd {
                server,
                interval: self.statsd_interval,
                key_prefix: self.statsd_key_prefix.unwrap_or_default(),
            }),
            tls: self.tls_cert.zip(self.tls_key).map(|(certificate, key)| ServerTls {
                certificate,
                key,
                client_authorities: self.tls_client_ca,
            }),
        };
        let stop = system::stop_on_signal("stopping: answering the calls that wait")?;
        let runtime = match system::serving_threads() {
            1 => system::runtime()?,
            threads => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?,
        };
        let result = runtime.block_on(kafkatable_replica::run(config, stop));
        runtime.shutdown_background();
        Ok(result.map(|()| 0)?)
    }
}
