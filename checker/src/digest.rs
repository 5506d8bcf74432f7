//! A fingerprint of a whole state that one record changes in constant time.
//!
//! With it a snapshot is compared with the replay without holding either for long. It is a sum over the entries, of
//! hashes that are seeded anew in each process: two different states agree by chance once in 2^64.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use kafkatable_protocol::{snapshot::LastRequest, wire::IncResponse};

use crate::token::Token;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest(u64);

impl Digest {
    /// A key that holds 0 adds nothing, as it equals a missing one.
    #[inline]
    pub fn change_value(&mut self, key_hash: u64, before: Token, after: Token) {
        let term = |value: Token| if value == Token::NONE { 0 } else { mix(key_hash, value.bits()) };
        self.0 = self.0.wrapping_sub(term(before)).wrapping_add(term(after));
    }

    #[inline]
    pub fn change_counter(&mut self, client_hash: u64, before: Option<i32>, after: i32) {
        let term = |counter: i32| mix(!client_hash, counter.into());
        self.0 = self.0.wrapping_sub(before.map_or(0, term)).wrapping_add(term(after));
    }
}

/// The same for the answers that a snapshot saves for its clients' last writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AnswerDigest {
    sum: u64,
    /// The lowest offset at which one of those writes ran.
    pub oldest: Option<i64>,
}

impl AnswerDigest {
    /// An answer without an offset adds nothing: it is that of a read, or of a write in the log before a restore.
    pub fn add(&mut self, client: &str, last: LastRequest) {
        let IncResponse { outcome, value, offset: Some(offset) } = last.answer else { return };
        let term = FixedState::default().hash_one((client, last.fingerprint, outcome, value, offset));
        self.sum = self.sum.wrapping_add(term);
        self.oldest = Some(self.oldest.map_or(offset, |oldest| oldest.min(offset)));
    }
}

/// SplitMix64, whose outputs for different seeds and steps are unrelated.
#[inline]
fn mix(seed: u64, step: i64) -> u64 {
    let mut bits = seed.wrapping_add((step as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
