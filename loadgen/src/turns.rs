//! Runs a thread's clients in turns, between which its connections write.
//!
//! A turn's length decides how many calls leave in one write. Too few, and each replica is woken for a handful; too
//! many, and the replicas idle while they are made. So it grows with the connections that a turn's calls spread over.

use std::{cell::Cell, future::poll_fn, pin::pin, task::Poll};

use futures_util::{StreamExt, stream::FuturesUnordered};

const CLIENTS_PER_CONNECTION: usize = 128;

/// Ends when all `clients` have.
pub async fn run_all<C: Future<Output = ()>>(clients: impl Iterator<Item = C>, connections: usize) {
    let left = &Cell::new(0_usize);
    let in_turn = async |client: C| {
        let mut client = pin!(client);
        poll_fn(|context| {
            let Some(fewer) = left.get().checked_sub(1) else {
                // The set stops at clients that wake themselves.
                context.waker().wake_by_ref();
                return Poll::Pending;
            };
            left.set(fewer);
            client.as_mut().poll(context)
        })
        .await
    };
    let mut all = pin!(clients.map(in_turn).collect::<FuturesUnordered<_>>().count());
    let turns = poll_fn(|context| {
        left.set(CLIENTS_PER_CONNECTION * connections);
        all.as_mut().poll(context).map(drop)
    });
    // tokio's own budget would end a turn at a length of its choice.
    tokio::task::unconstrained(turns).await;
}
