//! Where a replica listens.

use std::{fmt, str::FromStr};

use http::uri::Authority;

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an address of the form HOST:PORT")]
pub struct InvalidAddress(String);

/// `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Authority);

impl Address {
    /// Without the brackets of an IPv6 address.
    pub(super) fn host(&self) -> &str {
        self.0.host().trim_matches(['[', ']'])
    }
}

impl FromStr for Address {
    type Err = InvalidAddress;

    fn from_str(text: &str) -> Result<Self, InvalidAddress> {
        let whole = |authority: &Authority| authority.port().is_some() && !authority.host().is_empty();
        let authority = text.trim().parse().ok().filter(|authority| whole(authority) && !text.contains('@'));
        authority.map(Self).ok_or_else(|| InvalidAddress(text.to_owned()))
    }
}

impl From<std::net::SocketAddr> for Address {
    fn from(address: std::net::SocketAddr) -> Self {
        address.to_string().parse().expect("a socket address has a host and a port")
    }
}

impl AsRef<str> for Address {
    fn as_ref(&self) -> &str {
        self.0.as_str()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
