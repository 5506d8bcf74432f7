//! Runs a thread's clients in turns, between which its connections write.
//!
//! A turn's length decides how many calls leave in one write. Too few, and each replica is woken for a handful; too
//! many, and the replicas idle while they are made. So it grows with the connections that a turn's calls spread over.

use std::{cell::Cell, future::poll_fn, pin::pin, task::Poll};

use futures_util::{StreamExt, stream::FuturesUnordered};

const CLIENTS_PER_CONNECTION: usize = 128;

/// Runs a `client` for each of the `numbers`, and ends when all have.
pub async fn run_all<C: Future<Output = ()>>(
    numbers: impl Iterator<Item = u32>,
    client: impl Fn(u32) -> C,
    connections: usize,
) {
    let left = &Cell::new(0_usize);
    let in_turn = async |number| {
        // A future that was passed in would be stored twice: as the argument, and where it is pinned.
        let mut client = pin!(client(number));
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
    let mut all = pin!(numbers.map(in_turn).collect::<FuturesUnordered<_>>().count());
    let turns = poll_fn(|context| {
        left.set(CLIENTS_PER_CONNECTION * connections);
        all.as_mut().poll(context).map(drop)
    });
    // tokio's own budget would end a turn at a length of its choice.
    tokio::task::unconstrained(turns).await;
}
