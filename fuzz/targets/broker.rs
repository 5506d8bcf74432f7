//! A new embedded broker, and a connection in memory that sends a request for each piece of the input.

#![no_main]

use std::net::{Ipv4Addr, SocketAddr};

use kafkatable_broker::Node;
use kafkatable_fuzz::{Capped, batches, pieces, seeds};
use tokio::{io, runtime};

#[global_allocator]
static HEAP: Capped = Capped::mib(32);

/// A request that ends with this is followed by zeros, so that large counts seem to have their elements.
const PADDED: u8 = b'+';
const PADDING_BYTES: usize = 1 << 20;

libfuzzer_sys::fuzz_target!(init: seeds::plant(seeds::broker), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    let mut sent = Vec::new();
    let mut padding_left = PADDING_BYTES;
    for piece in pieces::split(input) {
        let mut request = piece.to_vec();
        batches::repair(&mut request);
        if request.pop_if(|last| *last == PADDED).is_some() {
            request.extend_from_slice(&vec![0; std::mem::take(&mut padding_left)]);
        }
        sent.extend_from_slice(&(request.len() as u32).to_be_bytes());
        sent.append(&mut request);
    }

    let folder = tempfile::tempdir().unwrap();
    let open = || Node::open(SocketAddr::from((Ipv4Addr::LOCALHOST, 9092)), folder.path());
    // With the clock paused, a fetch's wait takes no time.
    let runtime = runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let node = open().unwrap();
        _ = node.serve(io::join(&sent[..], io::sink())).await;
        // Unframed, the input tests the framing.
        _ = node.serve(io::join(input, io::sink())).await;
    });
    open().expect("the broker starts again on whatever it stored");
}
