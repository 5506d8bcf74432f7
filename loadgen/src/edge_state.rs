//! What a client keeps between edge cases, and how much the cases leave in the table.

use std::num::NonZeroU32;

use kafkatable::{Kind, Op};

use crate::{Load, unusual::TWINS};

/// The keys that the cases can create.
const KEYS_MAX: u64 = 2 * TWINS.len() as u64 + LIMIT_KEYS as u64 + 4;
/// The keys that are driven to a counter's limits.
pub const LIMIT_KEYS: u32 = 8;
/// The ids that a client uses throughout: a second client, a sleeper and two look-alikes.
const LASTING_IDS: u32 = 4;

/// The table keeps every id for good, so each client may introduce only so many newcomers.
fn newcomers_per_client(clients: NonZeroU32) -> u32 {
    (256 / clients.get()).max(2)
}

/// What a client keeps for the other client ids that it plays.
pub struct EdgeState {
    pub number: u32,
    pub kind: Kind,
    pub owns_table: bool,
    pub newcomers_left: u32,
    /// The counters of its second client and of its look-alikes.
    pub second_counter: i32,
    pub pair_counter: i32,
    /// The one inc of a client that has said nothing since.
    pub sleeper: Option<(String, Op<&'static str>)>,
}

impl EdgeState {
    pub fn new(load: &Load, number: u32) -> Self {
        let (kind, owns_table, newcomers_left) = (load.kind, load.owns_table, newcomers_per_client(load.clients));
        Self { number, kind, owns_table, newcomers_left, second_counter: 0, pair_counter: 0, sleeper: None }
    }
}

impl Load {
    /// The most keys and client ids that the table will keep because of this load.
    pub fn footprint(&self) -> (u64, u64) {
        let clients = u64::from(self.clients.get());
        if self.edge_cases > 0.0 {
            let ids_per_client = 1 + LASTING_IDS + newcomers_per_client(self.clients);
            (self.keys.get() + KEYS_MAX, clients * u64::from(ids_per_client))
        } else {
            (self.keys.get(), clients)
        }
    }
}
