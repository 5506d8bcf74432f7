//! Scans: of every shard with failover, and single attempts.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};

use super::{Content, Update, pages::Gatherer};
use crate::{
    Shard,
    client::{self, Connection, Directory, Error, Failover, Failure},
    wire::ScanRequest,
};

/// Asks one replica for all keys that start with `key_prefix`. Gives all of them within `limit`, or none.
pub async fn scan_once<V: Content>(
    connection: &Connection,
    key_prefix: &str,
    limit: Duration,
) -> Result<Update<V>, Failure> {
    let request = ScanRequest { key_prefix: key_prefix.to_owned(), allow_stale: false };
    let deadline = Instant::now() + limit;
    attempt(connection, connection.describe(limit).await?.shard, &request, limit, deadline).await
}

/// All shards are scanned at once, so that one that is down holds up no other.
pub async fn scan_shards<V: Content>(
    directory: &Arc<Directory>,
    request: &ScanRequest,
    deadline: Instant,
) -> Result<Vec<Result<Update<V>, Error>>, Error> {
    let shards = client::shape(directory, V::KIND, deadline).await?.shards;
    let scans = shards.all().map(|shard| {
        let (directory, request) = (Arc::clone(directory), request.clone());
        async move { (shard, scan_shard(&directory, shard, &request, deadline).await) }
    });
    let mut scans = tokio::task::JoinSet::from_iter(scans).join_all().await;
    scans.sort_by_key(|&(shard, _)| shard);
    Ok(scans.into_iter().map(|(_, scan)| scan).collect())
}

async fn scan_shard<V: Content>(
    directory: &Directory,
    shard: Shard,
    request: &ScanRequest,
    deadline: Instant,
) -> Result<Update<V>, Error> {
    let mut failover = Failover::new(directory, Some(shard), 0, Some(deadline));
    loop {
        let replica = failover.next().await.map_err(|error| match (error, failover.last_sent()) {
            (Error::Unreachable { .. } | Error::ShardDown { .. }, Some((replica, failure))) => {
                Error::Incomplete { shard, replica, failure }
            }
            (error, _) => error,
        })?;
        match attempt(&directory.replicas[replica], shard, request, directory.options.attempt_timeout, deadline).await {
            Ok(update) => return Ok(update),
            Err(failure) => failover.fail(replica, failure),
        }
    }
}

/// Gives up when no page comes for `silence`, so that a large table gets longer than a dead replica.
async fn attempt<V: Content>(
    connection: &Connection,
    shard: Shard,
    request: &ScanRequest,
    silence: Duration,
    deadline: Instant,
) -> Result<Update<V>, Failure> {
    let wait = || silence.min(deadline - Instant::now());
    let mut messages = connection.stream("/kafkaTable.KafkaTableLive/scan", request, wait()).await?;
    let mut gatherer = Gatherer::new(shard);
    loop {
        let wait = wait();
        let message = timeout(wait, messages.next()).await.map_err(|_| Failure::late(wait))??;
        if let Some(update) = gatherer.push(message)? {
            return Ok(update);
        }
    }
}
