//! What each connection makes the replica hold in memory, and what happens when that is too much.
//!
//! 1. A connection may hold only so much payload: requests that are still arriving, and answers that it has not read.
//!    Beyond that its large calls are refused. Its share shrinks once all connections together hold much.
//! 2. Each open call costs memory too, in h2 and here. If calls and payload together pass the last limit, the
//!    connection that holds the most is closed.
//!
//! A small call touches only its own connection's counters. The order of updates never matters, so all are relaxed.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tonic::Status as Failure;

use crate::{limits::Limit, shared::Shared};

/// The payload that one connection may hold.
const SHARE_BYTES: usize = 64 << 20;
/// Once all connections hold this much payload, each gets only the smaller share.
const SCARCE_BYTES: usize = 128 << 20;
const SCARCE_SHARE_BYTES: usize = 1 << 20;
/// The most that all connections may hold in payload and calls.
const TOTAL_MAX_BYTES: usize = 384 << 20;
/// About what a call costs with a small message.
const CALL_BYTES: usize = 2 << 10;
/// A message of up to this size counts as part of its call.
pub const SMALL_BYTES: usize = 256;

/// The accounts of one port's connections.
pub struct Accounts {
    shared: Arc<Shared>,
    /// By [`Account::number`].
    open: Mutex<HashMap<u64, Arc<Account>>>,
    /// How many connections have arrived. It serves as a clock that costs nothing to read.
    arrivals: AtomicU64,
    payload_bytes: AtomicUsize,
    /// The sum of the open accounts' `calls_peak`.
    calls: AtomicUsize,
}

impl Accounts {
    pub fn new(shared: Arc<Shared>) -> Arc<Self> {
        let (arrivals, payload_bytes, calls) = Default::default();
        Arc::new(Self { shared, open: Mutex::default(), arrivals, payload_bytes, calls })
    }

    pub fn add(self: &Arc<Self>, peer: SocketAddr) -> Arc<Account> {
        let number = self.arrivals.fetch_add(1, Relaxed) + 1;
        let account = Arc::new(Account {
            all: Arc::clone(self),
            number,
            peer,
            closed: CancellationToken::new(),
            active_at: AtomicU64::new(number),
            is_write_blocked: AtomicBool::new(false),
            counts: Counts::default(),
        });
        self.open.lock().insert(number, Arc::clone(&account));
        account
    }

    /// Closes the connection that has been inactive the longest, unless one is closing already. If many have never made
    /// a call, it is one of those, so that they do not push out real clients.
    pub fn close_least_active(&self) {
        let open = self.open.lock();
        if open.values().any(|account| account.closed.is_cancelled()) {
            return;
        }
        let is_unused = |account: &&Arc<Account>| account.counts.calls_peak.load(Relaxed) == 0;
        let only_unused = open.values().filter(is_unused).count() > open.len() / 8;
        let candidates = open.values().filter(|account| !only_unused || is_unused(account));
        let rank = |account: &&Arc<Account>| (account.active_at.load(Relaxed), account.counts.calls.load(Relaxed));
        candidates.min_by_key(rank).inspect(|account| account.close(Limit::Connections));
    }

    fn enforce_total(&self) {
        if self.payload_bytes.load(Relaxed) + self.calls.load(Relaxed) * CALL_BYTES <= TOTAL_MAX_BYTES {
            return;
        }
        // Those that are closing will give back their memory by themselves.
        let open = self.open.lock();
        let staying = || open.values().filter(|account| !account.closed.is_cancelled());
        while staying().map(|account| account.bytes()).sum::<usize>() > TOTAL_MAX_BYTES {
            staying().max_by_key(|account| account.bytes()).inspect(|account| account.close(Limit::Memory));
        }
    }
}

/// What one connection holds.
pub struct Account {
    all: Arc<Accounts>,
    /// Its place in the order of arrival.
    number: u64,
    pub peer: SocketAddr,
    /// Cancelled when the connection has to go.
    pub closed: CancellationToken,
    /// The value of [`Accounts::arrivals`] when it arrived, or last took a message.
    active_at: AtomicU64,
    /// Whether the socket turned down the last write.
    pub is_write_blocked: AtomicBool,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    payload_bytes: AtomicUsize,
    /// The [`Charge`]s that exist.
    calls: AtomicUsize,
    /// Calls that have ended without a message since the socket last took all writes. h2 may still queue their frames.
    unflushed: AtomicUsize,
    /// Messages that were given up since one was last written. h2 may keep their streams until the client's window opens.
    abandoned: AtomicUsize,
    /// The most calls that h2 has held at once. It keeps the memory for that many until the connection ends.
    calls_peak: AtomicUsize,
}

impl Account {
    /// The connection has ended.
    pub fn remove(&self) {
        self.all.open.lock().remove(&self.number);
        self.all.calls.fetch_sub(self.counts.calls_peak.swap(0, Relaxed), Relaxed);
    }

    pub fn record(&self, limit: Limit) {
        self.all.shared.metrics.limit_hits.record(limit, Some(self.peer));
    }

    fn close(&self, limit: Limit) {
        self.record(limit);
        self.closed.cancel();
    }

    fn bytes(&self) -> usize {
        self.counts.payload_bytes.load(Relaxed) + self.counts.calls_peak.load(Relaxed) * CALL_BYTES
    }

    /// Brings the total up to date. The connection's own task calls it each time that it has read and written.
    pub fn settle(&self) {
        let Counts { calls, unflushed, abandoned, calls_peak, .. } = &self.counts;
        let held = calls.load(Relaxed) + unflushed.load(Relaxed).max(abandoned.load(Relaxed));
        if !self.is_write_blocked.load(Relaxed) {
            unflushed.store(0, Relaxed);
        }
        if held > calls_peak.load(Relaxed) {
            self.all.calls.fetch_add(held - calls_peak.swap(held, Relaxed), Relaxed);
            self.all.enforce_total();
        }
    }

    #[inline]
    pub fn charge(self: &Arc<Self>) -> Charge {
        self.counts.calls.fetch_add(1, Relaxed);
        Charge { account: Arc::clone(self), is_written: false }
    }

    /// A message was given up before the client had taken it.
    pub fn abandon_message(&self) {
        self.counts.abandoned.fetch_add(1, Relaxed);
    }

    /// Fails if the connection has used up its share of payload.
    pub fn check_room(&self) -> Result<(), Failure> {
        let is_scarce = self.all.payload_bytes.load(Relaxed) >= SCARCE_BYTES;
        if self.counts.payload_bytes.load(Relaxed) < if is_scarce { SCARCE_SHARE_BYTES } else { SHARE_BYTES } {
            return Ok(());
        }
        self.record(Limit::Payload);
        Err(Failure::resource_exhausted(
            "this connection has too many bytes in unfinished requests and unread answers; retry the same request",
        ))
    }

    pub fn payload(self: &Arc<Self>, bytes: usize) -> Payload {
        let mut payload = Payload { account: Arc::clone(self), bytes: 0 };
        payload.grow_to(bytes);
        payload
    }

    /// Counts `message` as payload for as long as any part of it is kept, unless it is small.
    #[inline]
    pub fn hold(self: &Arc<Self>, message: Bytes) -> Bytes {
        if message.len() <= SMALL_BYTES { message } else { self.payload(message.len()).attach(message) }
    }
}

/// Counts one call, or one queued part of a streamed response, until it is dropped.
pub struct Charge {
    pub account: Arc<Account>,
    is_written: bool,
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        self.account.counts.calls.fetch_sub(1, Relaxed);
        if !self.is_written {
            self.account.counts.unflushed.fetch_add(1, Relaxed);
        }
    }
}

/// Counts bytes of payload until it is dropped.
pub struct Payload {
    account: Arc<Account>,
    bytes: usize,
}

impl Payload {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow_to(&mut self, bytes: usize) {
        let more = bytes.saturating_sub(self.bytes);
        if more > 0 {
            self.bytes = bytes;
            self.account.counts.payload_bytes.fetch_add(more, Relaxed);
            self.account.all.payload_bytes.fetch_add(more, Relaxed);
            self.account.all.enforce_total();
        }
    }

    /// Makes the count last for as long as any part of `message` is kept.
    pub fn attach(self, message: Bytes) -> Bytes {
        struct Counted {
            message: Bytes,
            _payload: Payload,
        }
        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.message
            }
        }
        Bytes::from_owner(Counted { message, _payload: self })
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        self.account.counts.payload_bytes.fetch_sub(self.bytes, Relaxed);
        self.account.all.payload_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// Bytes in h2's queue. They stay on their connection's account until h2 has written them or given them up.
pub struct Outgoing {
    bytes: Bytes,
    charge: Charge,
}

impl Outgoing {
    /// `bytes` must not be a part of a larger buffer, all of which it would keep.
    #[inline]
    pub fn new(bytes: Bytes, charge: Charge) -> Self {
        Self { bytes: charge.account.hold(bytes), charge }
    }
}

impl Buf for Outgoing {
    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.bytes.advance(count);
    }
}

impl Drop for Outgoing {
    #[inline]
    fn drop(&mut self) {
        let account = &self.charge.account;
        if self.bytes.is_empty() {
            account.counts.abandoned.store(0, Relaxed);
            account.active_at.store(account.all.arrivals.load(Relaxed), Relaxed);
            self.charge.is_written = true;
        } else {
            account.abandon_message();
        }
    }
}
