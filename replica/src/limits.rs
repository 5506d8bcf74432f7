//! The limits that clients can run into. Each hit is counted, and some are logged.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, family::Family};

/// Each limit is logged at most this often, so that no client can fill the log.
const LOG_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Limit {
    Connections,
    HandshakeTime,
    RequestTime,
    ResponseTime,
    Payload,
    Memory,
    WaitingCalls,
    LiveCalls,
    OldViews,
}

impl Limit {
    const ALL: [Self; 9] = [
        Self::Connections,
        Self::HandshakeTime,
        Self::RequestTime,
        Self::ResponseTime,
        Self::Payload,
        Self::Memory,
        Self::WaitingCalls,
        Self::LiveCalls,
        Self::OldViews,
    ];

    /// Its label in the metrics, and what a hit means.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Connections => ("connections", "closed the least active connection to make room for a new one"),
            Self::HandshakeTime => ("handshake_time", "closed a connection that did not finish its handshake in time"),
            Self::RequestTime => ("request_time", "ended a call whose request did not arrive in time"),
            Self::ResponseTime => ("response_time", "ended a call whose client stopped reading"),
            Self::Payload => {
                ("payload", "refused a call, as too many bytes are unfinished or unread on its connection")
            }
            Self::Memory => ("memory", "closed the connection that held the most memory"),
            Self::WaitingCalls => ("waiting_calls", "refused a call, as too many are waiting for Kafka"),
            Self::LiveCalls => ("live_calls", "refused a watch or a scan, as too many are open"),
            Self::OldViews => ("old_views", "ended the watches and scans that held the oldest states of the table"),
        }
    }

    fn labels(self) -> Labels {
        [("limit", self.words().0)]
    }
}

type Labels = [(&'static str, &'static str); 1];

pub struct LimitHits {
    pub counts: Family<Labels, Counter>,
    /// By [`Limit`], when it was last logged.
    logged: Mutex<[Option<Instant>; Limit::ALL.len()]>,
}

impl Default for LimitHits {
    fn default() -> Self {
        // A series that starts at 0 lets a rate show its first hit.
        let counts = Family::<Labels, Counter>::default();
        Limit::ALL.into_iter().for_each(|limit| drop(counts.get_or_create(&limit.labels())));
        Self { counts, logged: Mutex::default() }
    }
}

impl LimitHits {
    #[cold]
    pub fn record(&self, limit: Limit, client: Option<SocketAddr>) {
        let hits = self.counts.get_or_create(&limit.labels()).inc() + 1;
        {
            let logged = &mut self.logged.lock()[limit as usize];
            if logged.is_some_and(|at| at.elapsed() < LOG_INTERVAL) {
                return;
            }
            *logged = Some(Instant::now());
        }
        let (name, meaning) = limit.words();
        tracing::warn!(limit = %name, hits, client = client.map(tracing::field::display), "{meaning}");
    }
}
