//! Asks a replica for its whole state.

use std::time::Duration;

use anyhow::Context;
use kafkatable::{
    Shard,
    client::{Address, Connection, Failure, Tls},
};

use crate::system;

/// The shard that a replica holds, and its state as an encoded snapshot.
pub fn fetch(address: &Address, tls: Option<Tls>, limit: Duration) -> anyhow::Result<(Shard, Vec<u8>)> {
    let connection = Connection::new(address.clone(), tls);
    let fetch =
        async { Ok::<_, Failure>((connection.holding(limit).await?.shard, connection.debug(limit).await?.into())) };
    system::runtime()?.block_on(fetch).with_context(|| format!("cannot get the state of {address}"))
}
