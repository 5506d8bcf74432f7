//! Asks a replica for its whole state.

use std::{sync::Arc, thread, time::Duration};

use anyhow::Context;
use kafkatable::{
    Description,
    client::{Address, Connection, Failure, Tls},
    snapshot::{Header, View},
};

use crate::system;

/// What a replica holds, and its state as an encoded snapshot.
pub fn fetch(address: &Address, tls: Option<Tls>, limit: Duration) -> anyhow::Result<(Arc<Description>, Vec<u8>)> {
    let connection = Connection::new(address.clone(), tls);
    let fetch = async { Ok::<_, Failure>((connection.describe(limit).await?, connection.debug(limit).await?.into())) };
    system::runtime()?.block_on(fetch).with_context(|| format!("cannot get the state of {address}"))
}

/// The same of several at once, so that a dead one holds up no other.
pub fn fetch_all(
    addresses: &[Address],
    tls: Option<&Tls>,
    limit: Duration,
) -> Vec<anyhow::Result<(Arc<Description>, Vec<u8>)>> {
    thread::scope(|scope| {
        let fetches: Vec<_> =
            addresses.iter().map(|address| scope.spawn(move || fetch(address, tls.cloned(), limit))).collect();
        fetches.into_iter().map(|fetch| fetch.join().expect("a fetch does not panic")).collect()
    })
}

/// A state that is empty or does not parse counts as nameless and at offset 0. A check refuses the latter itself.
pub fn header_of(state: &[u8]) -> Header {
    View::parse(state).map(|view| view.header).unwrap_or_default()
}
