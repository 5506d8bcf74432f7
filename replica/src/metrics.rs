//! What the replica counts, and its Prometheus page.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use kafkatable::{BARRIER_CLIENT, Method, Outcome};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{
    limits::LimitHits,
    shared::{Shared, Status},
    table::Effect,
};

#[derive(Default)]
pub struct Metrics {
    /// By [`Method`].
    pub latencies: [Latency; Method::ALL.len()],
    pub failed_calls: Counter,
    pub duplicate_calls: Counter,
    pub snapshots_taken: Counter,
    pub snapshots_skipped: Counter,
    pub snapshot_bytes: Counter,
    pub watch_updates: Counter,
    pub scans_finished: Counter,
    pub live_bytes: Counter,
    pub live_refused: Counter,
    pub statsd_datagrams: Counter,
    pub statsd_errors: Counter,
    pub limit_hits: LimitHits,
    pub lag: Gauge,
    gets: Counter,
    applied: Counter,
    below_zero: Counter,
    overflow: Counter,
    duplicates: Counter,
    barriers: Counter,
    junk: Counter,
}

pub struct Latency(pub Histogram);

impl Default for Latency {
    fn default() -> Self {
        Self(Histogram::new(exponential_buckets(0.0001, 2.0, 17)))
    }
}

impl Metrics {
    pub fn count(&self, effect: Effect<'_>) {
        let counter = match effect {
            Effect::Junk => &self.junk,
            Effect::Duplicate(request) | Effect::Ran(request, _) if request.client == BARRIER_CLIENT => &self.barriers,
            Effect::Duplicate(_) => &self.duplicates,
            Effect::Ran(_, Outcome::Applied | Outcome::NotFound) => &self.applied,
            Effect::Ran(_, Outcome::BelowZero) => &self.below_zero,
            Effect::Ran(_, Outcome::Overflow) => &self.overflow,
            Effect::Ran(..) => &self.gets,
        };
        counter.inc();
    }
}

pub fn router(shared: Arc<Shared>) -> Router {
    let content_type = [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    let handler = get(move || async move { (content_type, page(&shared)) });
    Router::new().route("/metrics", handler.clone()).route("/", handler)
}

fn page(shared: &Shared) -> String {
    let metrics = &shared.metrics;
    let mut registry = Registry::with_prefix("kafkatable");
    for op in Method::ALL.into_iter().filter(|method| method.kind() == shared.config.kind) {
        registry.register(
            format!("{op}_duration_seconds"),
            "Time from a call's arrival to its answer",
            metrics.latencies[op as usize].0.clone(),
        );
    }
    for (name, help, counter) in [
        ("failed_calls", "Calls that ended with an error", &metrics.failed_calls),
        ("duplicate_calls", "Calls answered at once as known duplicates", &metrics.duplicate_calls),
        ("get_records", "Gets or lookups in the log that ran", &metrics.gets),
        ("applied_records", "Incs, sets or removes in the log that were applied", &metrics.applied),
        ("refused_below_zero_records", "Incs in the log refused for going below 0", &metrics.below_zero),
        ("refused_overflow_records", "Incs in the log refused for overflow", &metrics.overflow),
        ("duplicate_records", "Records that were duplicates", &metrics.duplicates),
        ("barrier_records", "Records that replicas wrote to prove themselves current", &metrics.barriers),
        ("undecodable_records", "Records that hold no request", &metrics.junk),
        ("snapshots_taken", "Own turns on which a snapshot was published", &metrics.snapshots_taken),
        ("snapshots_skipped", "Own turns skipped: over the cap, busy, or the write failed", &metrics.snapshots_skipped),
        ("snapshot_bytes", "Bytes of snapshots published", &metrics.snapshot_bytes),
        ("watch_updates", "Updates sent to watchers, without heartbeats", &metrics.watch_updates),
        ("finished_scans", "Scans sent to their end", &metrics.scans_finished),
        ("live_bytes", "Bytes sent to watchers and scans", &metrics.live_bytes),
        ("refused_live_calls", "Watchers and scans refused as too many", &metrics.live_refused),
        ("statsd_datagrams", "Datagrams sent to statsd", &metrics.statsd_datagrams),
        ("statsd_errors", "Datagrams that could not be sent to statsd", &metrics.statsd_errors),
    ] {
        registry.register(name, help, counter.clone());
    }
    registry.register("limit_hits", "Times that a client ran into a limit", metrics.limit_hits.counts.clone());
    let core = shared.core.lock();
    for (name, help, value) in [
        ("serving", "1 while calls are served", i64::from(core.condition.status() == Status::Serving)),
        ("offset", "The last offset applied", core.table.offset()),
        ("lag_records", "Records in the log that are not applied yet", metrics.lag.get()),
        ("keys", "Keys in the table", core.table.keys() as i64),
        ("clients", "Client ids in the table", core.table.clients() as i64),
        ("waiting_calls", "Calls that wait for their record", core.calls.waiting() as i64),
        ("watchers", "Open watch calls", shared.feed.watchers.taken() as i64),
        ("scans", "Scans under way", shared.feed.scans.taken() as i64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
    drop(core);
    let mut page = String::new();
    encode(&mut page, &registry).expect("writing to a string cannot fail");
    page
}
