//! One attempt at a scan.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::{Update, pages::Gatherer};
use crate::{
    client::{Connection, Failure},
    wire::ScanRequest,
};

/// Asks one replica for all keys that start with `key_prefix`. Gives all of them within `limit`, or none.
pub async fn scan_once(connection: &Connection, key_prefix: &str, limit: Duration) -> Result<Update, Failure> {
    scan(connection, &ScanRequest { key_prefix: key_prefix.to_owned(), allow_stale: false }, limit, limit).await
}

/// Gives up when no page comes for `silence`, so that a large table gets longer than a dead replica.
pub async fn scan(
    connection: &Connection,
    request: &ScanRequest,
    silence: Duration,
    limit: Duration,
) -> Result<Update, Failure> {
    let started = Instant::now();
    let mut messages = connection.stream("KafkaTableLive/scan", request, silence.min(limit)).await?;
    let mut gatherer = Gatherer::default();
    loop {
        let wait = silence.min(limit.saturating_sub(started.elapsed()));
        let message = timeout(wait, messages.next()).await.map_err(|_| Failure::late(wait))??;
        if let Some(update) = gatherer.push(message)? {
            return Ok(update);
        }
    }
}
