//! Asks a replica for its whole state.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use kafkatable::client::{Address, Connection, Failure, Holding, Tls};

use crate::system;

/// What a replica holds, and its state as an encoded snapshot.
pub fn fetch(address: &Address, tls: Option<Tls>, limit: Duration) -> anyhow::Result<(Arc<Holding>, Vec<u8>)> {
    let connection = Connection::new(address.clone(), tls);
    let fetch = async { Ok::<_, Failure>((connection.holding(limit).await?, connection.debug(limit).await?.into())) };
    system::runtime()?.block_on(fetch).with_context(|| format!("cannot get the state of {address}"))
}
