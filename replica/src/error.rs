use std::{io, net::SocketAddr};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafkatable_log::Error),
    #[error(transparent)]
    Machine(#[from] kafkatable_machine::Error),
    #[error("cannot listen on {address}: {cause}")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot open a socket for statsd: {0}")]
    Statsd(io::Error),
    #[error(transparent)]
    Tls(#[from] kafkatable::tls::Error),
    #[error("the {0} thread died")]
    ThreadDied(&'static str),
    #[error("an internal check failed, so the replica's state cannot be trusted")]
    Assertion,
}
