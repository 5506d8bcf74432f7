//! A client's time limits and its TLS settings.

use std::time::Duration;

use crate::tls::Tls;

#[derive(Clone)]
pub struct Options {
    /// How long one replica gets before the next is asked.
    pub attempt_timeout: Duration,
    /// How long a request is retried.
    pub deadline: Duration,
    pub tls: Option<Tls>,
}

impl Default for Options {
    fn default() -> Self {
        Self { attempt_timeout: Duration::from_secs(2), deadline: Duration::from_secs(10), tls: None }
    }
}
