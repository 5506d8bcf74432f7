//! The Prometheus page.

use std::sync::Arc;

use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use kafkatable::Method;
use kafkatable_machine::{Machine, Stat, Status};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::ConstCounter, gauge::ConstGauge},
    registry::Registry,
};

use crate::shared::Shared;

pub fn router(shared: Arc<Shared>) -> Router {
    let content_type = [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    let handler = get(move || async move { (content_type, page(&shared)) });
    Router::new().route("/metrics", handler.clone()).route("/", handler)
}

fn page(shared: &Shared) -> String {
    let Shared { metrics, feed, .. } = shared;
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
    registry.register("watchers", "Open watch calls", ConstGauge::new(feed.watchers.taken() as i64));
    registry.register("scans", "Scans under way", ConstGauge::new(feed.scans.taken() as i64));
    shared.driver.inspect(|machine| register_machine(&mut registry, machine));
    let mut page = String::new();
    encode(&mut page, &registry).expect("writing to a string cannot fail");
    page
}

fn register_machine(registry: &mut Registry, machine: &Machine) {
    let (stats, table) = (machine.stats(), machine.table());
    for (name, stat) in [
        ("duplicate_calls", Stat::DuplicateCall),
        ("get_records", Stat::ReadRecord),
        ("applied_records", Stat::AppliedRecord),
        ("refused_below_zero_records", Stat::BelowZeroRecord),
        ("refused_overflow_records", Stat::OverflowRecord),
        ("duplicate_records", Stat::DuplicateRecord),
        ("barrier_records", Stat::BarrierRecord),
        ("undecodable_records", Stat::JunkRecord),
        ("snapshots_taken", Stat::SnapshotTaken),
        ("snapshot_bytes", Stat::SnapshotBytes),
    ] {
        registry.register(name, stat.meaning(), ConstCounter::new(stats[stat]));
    }
    registry.register(
        "snapshots_skipped",
        "Own turns skipped: over the cap, busy, or the write failed",
        ConstCounter::new(stats[Stat::SnapshotOverCap] + stats[Stat::SnapshotBusy] + stats[Stat::SnapshotFailed]),
    );
    for (name, help, value) in [
        ("serving", "1 while calls are served", i64::from(machine.status() == Status::Serving)),
        ("offset", "The last offset applied", table.offset()),
        ("lag_records", "Records in the log that are not applied yet", machine.lag_records()),
        ("keys", "Keys in the table", table.keys() as i64),
        ("clients", "Client ids in the table", table.clients() as i64),
        ("waiting_calls", "Calls that wait for their record", machine.waiting_calls() as i64),
    ] {
        registry.register(name, help, ConstGauge::new(value));
    }
}
