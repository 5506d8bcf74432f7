//! How a replica is set up.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    num::NonZeroU32,
    path::PathBuf,
    time::Duration,
};

use kafkatable::{Kind, Shard};
use kafkatable_kafka::{Accepted, Settings};
use kafkatable_machine::{StartFrom, WaitingLimit};

pub struct Config {
    pub kafka: Settings,
    pub name: String,
    pub port: u16,
    /// X: each offset that is a multiple of it is a turn.
    pub snapshot_every: NonZeroU32,
    pub prefix: String,
    pub kind: Kind,
    pub shard: Shard,
    pub listen: Option<IpAddr>,
    pub start_from: StartFrom,
    pub accepted: Accepted,
    pub snapshot_bytes_per_s: u64,
    pub allow_remote_exit: bool,
    pub metrics: Option<SocketAddr>,
    pub statsd: Option<Statsd>,
    pub tls: Option<ServerTls>,
}

/// Where the totals are pushed over UDP, how often, and which.
#[derive(Clone)]
pub struct Statsd {
    pub server: SocketAddr,
    pub interval: Duration,
    pub key_prefix: String,
}

/// PEM files.
pub struct ServerTls {
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// If given, clients must show a certificate from one of these authorities.
    pub client_authorities: Option<PathBuf>,
}

impl Config {
    pub(crate) fn for_machine(&self, nonce: u128) -> kafkatable_machine::Config {
        kafkatable_machine::Config {
            name: self.name.clone(),
            kind: self.kind,
            shard: self.shard,
            snapshot_every: self.snapshot_every,
            snapshot_bytes_per_s: self.snapshot_bytes_per_s,
            start_from: self.start_from,
            waiting_limit: WaitingLimit::default(),
            nonce,
        }
    }

    /// A replica is never more exposed than its log, unless the operator says so.
    pub(crate) fn address(&self) -> SocketAddr {
        SocketAddr::new(self.listen.unwrap_or_else(|| default_interface(&self.kafka)), self.port)
    }
}

fn default_interface(kafka: &Settings) -> IpAddr {
    let is_local = |address: SocketAddr| address.ip().to_canonical().is_loopback() || address.ip().is_unspecified();
    let is_remote = |broker: &String| broker.to_socket_addrs().is_ok_and(|mut all| !all.any(is_local));
    let is_open = !kafka.has_credentials() && kafka.brokers().iter().all(is_remote);
    if is_open { Ipv4Addr::UNSPECIFIED } else { Ipv4Addr::LOCALHOST }.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Only parses addresses; nothing is contacted.
    fn is_loopback(address: &str, settings: &[String]) -> bool {
        default_interface(&Settings::new(address, None, settings).unwrap()).is_loopback()
    }

    #[test]
    fn a_replica_is_no_more_exposed_than_its_log() {
        for private in
            ["localhost:9092", "localhost", "PLAINTEXT://127.0.0.2:1", "[::1]:9092", "192.0.2.1:1,127.0.0.1:1"]
        {
            assert!(is_loopback(private, &[]), "{private}");
        }
        assert!(is_loopback("192.0.2.1:9092", &["security.protocol=sasl_ssl".into()]));
        assert!(is_loopback("192.0.2.1:9092", &["ssl.key.location=client.key".into()]));
        assert!(!is_loopback("192.0.2.1:9092", &[]));
    }
}
