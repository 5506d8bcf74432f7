//! How to reach Kafka, and how to reach replicas.

use std::{path::PathBuf, sync::Arc, time::Duration};

use kafkatable::{
    Client,
    client::{Address, Options, Tls},
};
use kafkatable_kafka::{Cluster, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Kafka")]
pub struct KafkaArgs {
    /// A librdkafka setting, such as security.protocol=SASL_SSL. Put secrets in --kafka-config
    #[arg(short = 'X', value_name = "NAME=VALUE")]
    settings: Vec<String>,
    /// A file of librdkafka settings, one NAME=VALUE a line
    #[arg(long, value_name = "FILE")]
    kafka_config: Option<PathBuf>,
}

impl KafkaArgs {
    pub fn settings(&self, address: &str) -> anyhow::Result<Settings> {
        Ok(Settings::new(address, self.kafka_config.as_deref(), &self.settings)?)
    }

    /// For a command whose `--kafka` is optional.
    pub fn optional_settings(&self, address: Option<&str>) -> anyhow::Result<Option<Settings>> {
        let is_used = !self.settings.is_empty() || self.kafka_config.is_some();
        anyhow::ensure!(address.is_some() || !is_used, "-X and --kafka-config need --kafka");
        address.map(|address| self.settings(address)).transpose()
    }

    pub fn connect_if_given(&self, address: Option<&str>) -> anyhow::Result<Option<Arc<Cluster>>> {
        Ok(self.optional_settings(address)?.as_ref().map(Cluster::connect).transpose()?)
    }
}

/// A cluster that has to be given.
#[derive(clap::Args)]
pub struct ClusterArgs {
    /// Kafka's bootstrap address
    #[arg(long, value_name = "ADDR")]
    kafka: String,
    #[command(flatten)]
    settings: KafkaArgs,
}

impl ClusterArgs {
    pub fn connect(&self) -> anyhow::Result<Arc<Cluster>> {
        Ok(Cluster::connect(&self.settings.settings(&self.kafka)?)?)
    }
}

/// A table on a cluster.
#[derive(clap::Args)]
pub struct TableArgs {
    /// What the names of the table's topics start with
    #[arg(long, value_parser = super::prefix)]
    pub prefix: String,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS to replicas")]
pub struct TlsArgs {
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The client's certificate, for mutual TLS
    #[arg(long, value_name = "FILE", requires_all = ["tls_ca", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The client's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl TlsArgs {
    pub fn load(&self) -> anyhow::Result<Option<Tls>> {
        let identity = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        Ok(self.tls_ca.as_deref().map(|authorities| Tls::from_files(authorities, identity)).transpose()?)
    }

    /// The flags again, for a command that is printed.
    fn words(&self) -> impl Iterator<Item = String> {
        let flags = [("--tls-ca", &self.tls_ca), ("--tls-cert", &self.tls_cert), ("--tls-key", &self.tls_key)];
        flags
            .into_iter()
            .filter_map(|(flag, path)| Some([flag.to_owned(), path.as_ref()?.display().to_string()]))
            .flatten()
    }
}

#[derive(clap::Args)]
pub struct ClientArgs {
    /// The replicas, which are tried in turn. For a table with shards: some of each shard, in any order
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', required = true, env = "KAFKATABLE_REPLICAS")]
    pub replicas: Vec<Address>,
    /// How long to keep trying
    #[arg(long, value_name = "TIME", value_parser = super::positive_duration, default_value = "10s")]
    pub timeout: Duration,
    #[command(flatten)]
    pub tls: TlsArgs,
}

impl ClientArgs {
    pub fn client(&self) -> anyhow::Result<Client> {
        // Each replica of a shard gets a try within the time, and few shards have more than five.
        let attempt_timeout = Options::default().attempt_timeout.min(self.timeout / self.replicas.len().min(5) as u32);
        Ok(Client::with_options(
            &self.replicas,
            Options { attempt_timeout, deadline: self.timeout, tls: self.tls.load()? },
        )?)
    }

    /// The flags again, for a command that is printed.
    pub fn words(&self) -> impl Iterator<Item = String> {
        let replicas = self.replicas.iter().map(Address::to_string).collect::<Vec<_>>().join(",");
        ["--replicas".to_owned(), replicas].into_iter().chain(self.tls.words())
    }
}
