//! What a seed stands for: a table, a load and a list of faults.

use std::{fmt, ops::RangeInclusive};

use kafkatable::{Kind, Shape, Shard, Shards};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use strum::VariantArray;

use crate::{FOREVER, Fault, FaultKind};

/// Its output is the same on every platform, and in every release of its crate.
pub type Random = Xoshiro256PlusPlus;

const FAULTS_MAX: usize = 16;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub setup: Setup,
    pub faults: Vec<Fault>,
    /// Seeds all that the two leave open: each delay, each request, and which messages a fault takes.
    pub noise: u64,
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub shape: Shape,
    pub replicas_per_shard: usize,
    /// X.
    pub snapshot_every: u32,
    pub snapshot_bytes_per_s: u64,
    /// Of every topic.
    pub record_max_bytes: usize,
    pub waiting_calls_max: usize,
    pub clients: usize,
    pub watchers: usize,
    pub keys: usize,
    /// The longest value of a set.
    pub value_max_bytes: usize,
    /// The longest that a client waits between two requests.
    pub think_max_ms: u64,
    /// When the world is healed.
    pub length_ms: u64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            shape: Shape::default(),
            replicas_per_shard: 2,
            snapshot_every: 10,
            snapshot_bytes_per_s: 1 << 20,
            record_max_bytes: 1 << 20,
            waiting_calls_max: 1000,
            clients: 2,
            watchers: 1,
            keys: 4,
            value_max_bytes: 8,
            think_max_ms: 200,
            length_ms: 10_000,
        }
    }
}

impl Setup {
    pub fn replicas(&self) -> usize {
        self.shape.shards.count() * self.replicas_per_shard
    }

    pub fn shard_of(&self, replica: usize) -> Shard {
        self.shape.shards.numbered(replica / self.replicas_per_shard + 1).expect("a replica of this table")
    }

    /// The first replica of each shard is the one that is healed.
    pub fn is_healed(&self, replica: usize) -> bool {
        replica.is_multiple_of(self.replicas_per_shard)
    }

    fn draw(random: &mut Random) -> Self {
        let shards = Shards::new(pick(random, &[1, 1, 1, 1, 2, 2, 3])).expect("within the limit");
        Self {
            shape: Shape { kind: pick(random, &Kind::ALL), shards },
            replicas_per_shard: random.random_range(1..=if shards == Shards::ONE { 3 } else { 2 }),
            snapshot_every: pick(random, &[1, 2, 3, 5, 10, 27, 100]),
            snapshot_bytes_per_s: pick(random, &[20_000, 1 << 20, 1 << 30]),
            record_max_bytes: pick(random, &[1200, 2000, 1 << 20]),
            waiting_calls_max: pick(random, &[2, 1000, 1000]),
            clients: random.random_range(1..=5),
            watchers: random.random_range(0..=2),
            keys: pick(random, &[1, 3, 10, 60]),
            value_max_bytes: pick(random, &[0, 8, 200]),
            think_max_ms: pick(random, &[100, 400, 1500, 6000]),
            length_ms: random.random_range(3_000..=20_000),
        }
    }
}

impl Scenario {
    /// Each seed uses only some kinds of fault, since one kind can hide what another would show.
    pub fn draw(seed: u64) -> Self {
        let random = &mut Random::seed_from_u64(seed);
        let setup = Setup::draw(random);
        let share = pick(random, &[0.1, 0.2, 0.5]);
        let kinds: Vec<_> = FaultKind::VARIANTS.iter().copied().filter(|_| random.random_bool(share)).collect();
        let mut faults = Vec::<Fault>::new();
        for _ in 0..random.random_range(0..=FAULTS_MAX) {
            let Some(&kind) = kinds.choose(random) else { break };
            // A topic that is denied for longer than a second counts as deleted.
            if kind != FaultKind::TopicDenied || faults.iter().all(|fault| fault.kind != kind) {
                faults.push(draw_fault(random, kind, &setup, &faults));
            }
        }
        faults.sort_by_key(|fault| fault.at_ms);
        Self { setup, faults, noise: random.random() }
    }
}

/// Most faults begin during an earlier one or just after it, and many strike the same replica.
fn draw_fault(random: &mut Random, kind: FaultKind, setup: &Setup, earlier: &[Fault]) -> Fault {
    let near = earlier.choose(random).copied().filter(|_| random.random_bool(0.6));
    let at_ms = near.map(|other| match random.random_bool(0.5) {
        true => other.at_ms + random.random_range(0..=other.lasts_ms.min(setup.length_ms) + 50),
        false => other.at_ms + other.lasts_ms + log_uniform(random, 1..=1000),
    });
    let lasts_ms = match kind.lengths_ms() {
        Some(lengths) if *lengths.end() > 1000 && random.random_bool(0.1) => FOREVER,
        Some(lengths) => log_uniform(random, lengths.clone()).max(log_uniform(random, lengths)),
        None => 0,
    };
    let replica = near.filter(|_| random.random_bool(0.7)).map(|other| other.replica);
    Fault {
        kind,
        at_ms: at_ms.filter(|&at| at < setup.length_ms).unwrap_or_else(|| random.random_range(0..setup.length_ms)),
        lasts_ms,
        replica: replica.unwrap_or_else(|| random.random_range(0..setup.replicas())),
    }
}

pub fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    *choices.choose(random).expect("there is a choice")
}

/// Each power of two in the range is about as likely as any other. It uses no floating point, whose last digit may
/// differ between builds.
pub fn log_uniform(random: &mut Random, range: RangeInclusive<u64>) -> u64 {
    let bits = random.random_range(range.start().ilog2()..=range.end().ilog2());
    random.random_range((1 << bits).max(*range.start())..=((2 << bits) - 1).min(*range.end()))
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "  table: {}, X = {}, {} keys", self.shape, self.snapshot_every, self.keys)?;
        writeln!(f, "  replicas for each shard: {}", self.replicas_per_shard)?;
        writeln!(f, "  clients: {}, with up to {} ms between requests", self.clients, self.think_max_ms)?;
        writeln!(f, "  watchers: {}", self.watchers)?;
        write!(
            f,
            "  limits: {} bytes in a record, {} waiting calls, {} bytes of snapshots a second",
            self.record_max_bytes, self.waiting_calls_max, self.snapshot_bytes_per_s
        )
    }
}
