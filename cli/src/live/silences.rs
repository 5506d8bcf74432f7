//! Which shards a watch has not heard from for too long.

use std::{collections::BTreeMap, time::Duration};

use kafkatable::{Shard, live::HEARTBEAT};

/// Time is counted in ticks, so that a wait for a slow reader of the output is not taken for a silent replica.
pub struct Silences {
    limit: Duration,
    lengths: BTreeMap<Shard, Duration>,
}

impl Silences {
    /// A quiet table sends only heartbeats, so a shorter `limit` than two of them is raised.
    pub fn new(limit: Duration) -> Self {
        Self { limit: limit.max(2 * HEARTBEAT), lengths: BTreeMap::new() }
    }

    /// The shard has sent an update. Returns whether its silence had reached the limit.
    pub fn end(&mut self, shard: Shard) -> bool {
        self.lengths.insert(shard, Duration::ZERO).is_some_and(|length| length >= self.limit)
    }

    /// Lets `time` pass, and gives the shards whose silence has just reached the limit.
    pub fn tick(&mut self, time: Duration) -> impl Iterator<Item = Shard> {
        let limit = self.limit;
        self.lengths.iter_mut().filter(move |(_, length)| **length < limit).filter_map(move |(&shard, length)| {
            *length += time;
            (*length >= limit).then_some(shard)
        })
    }
}
