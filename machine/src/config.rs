//! What a machine is made with.

use std::{num::NonZeroU32, str::FromStr};

use kafkatable_protocol::{Kind, Shard};

#[derive(Clone, Debug)]
pub struct Config {
    pub name: String,
    pub kind: Kind,
    pub shard: Shard,
    /// X: each offset that is a multiple of it is a turn.
    pub snapshot_every: NonZeroU32,
    pub snapshot_bytes_per_s: u64,
    pub start_from: StartFrom,
    pub waiting_limit: WaitingLimit,
    /// A random number. It must differ from that of every other machine that has ever written to the log.
    pub nonce: u128,
}

/// Beyond either of these a replica is overloaded. They hold for waiting calls and for unwritten records alike.
#[derive(Clone, Copy, Debug)]
pub struct WaitingLimit {
    pub count: usize,
    pub bytes: usize,
}

impl Default for WaitingLimit {
    fn default() -> Self {
        Self { count: 65_536, bytes: 64 << 20 }
    }
}

impl WaitingLimit {
    pub(crate) fn is_reached(self, count: usize, bytes: usize) -> bool {
        count >= self.count || bytes >= self.bytes
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StartFrom {
    #[default]
    Newest,
    /// The snapshot of this offset, whoever wrote it.
    Snapshot(i64),
    /// Offset 0.
    Beginning,
}

impl FromStr for StartFrom {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(offset @ 0..) => Ok(Self::Snapshot(offset)),
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::Beginning),
            _ => Err("give a snapshot's offset in the operations topic, or \"none\""),
        }
    }
}
