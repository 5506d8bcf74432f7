//! What load is asked for.

use std::{
    fmt,
    num::{NonZeroU32, NonZeroU64},
    str::FromStr,
    time::Duration,
};

use kafkatable::{
    Kind, Shard, Shards,
    client::{Address, Connection, Tls},
};
use kafkatable_runfolder::Clock;

#[derive(Clone, Debug)]
pub struct Load {
    pub kind: Kind,
    pub clients: NonZeroU32,
    /// Per replica. Each has a thread, which it shares with one connection to every other replica.
    pub connections: NonZeroU32,
    /// What follows the warm-up.
    pub length: Length,
    pub warmup: Duration,
    /// With a rate the loop is open.
    pub rate: Option<Rate>,
    pub arrivals: Arrivals,
    /// For one attempt.
    pub timeout: Duration,
    pub keys: NonZeroU64,
    /// Ordinary keys are padded to this length.
    pub key_bytes: usize,
    /// And so are the values of ordinary sets.
    pub value_bytes: usize,
    pub distribution: KeyDistribution,
    /// Shares of the operations.
    pub reads: f64,
    pub edge_cases: f64,
    pub seed: u64,
    /// Whether the table was made for this run, so that edge cases may use keys outside `loadgen/`.
    pub owns_table: bool,
    /// Whether some calls are cancelled early on purpose. They show as retries, so this is for runs with faults.
    pub cancels: bool,
    /// With any, there are scans too.
    pub watchers: u32,
    pub watch_interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    Time(Duration),
    Operations(NonZeroU64),
}

/// Operations a second in all, moving evenly from one figure to the other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub from: f64,
    pub to: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrivals {
    Even,
    Poisson,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyDistribution {
    Uniform,
    Zipfian,
    Hotspot,
}

#[derive(Clone, Debug)]
pub struct Target {
    pub name: String,
    pub address: Address,
    pub shard: Shard,
}

/// Whom the load goes to. There is at least one for each shard that it is to reach.
#[derive(Clone)]
pub struct Replicas {
    pub targets: Vec<Target>,
    pub tls: Option<Tls>,
}

impl Replicas {
    pub fn shards(&self) -> Shards {
        self.targets.first().map(|target| target.shard.shards()).unwrap_or_default()
    }

    pub fn of_shard(&self, shard: Shard) -> Self {
        let targets = self.targets.iter().filter(|target| target.shard == shard).cloned().collect();
        Self { targets, tls: self.tls.clone() }
    }

    pub fn connections(&self) -> Vec<Connection> {
        self.targets.iter().map(|target| Connection::new(target.address.clone(), self.tls.clone())).collect()
    }
}

impl Load {
    /// When a load that is about to be driven starts, and when its warm-up ends. The workers connect meanwhile.
    pub fn times(&self, clock: Clock) -> (i64, i64) {
        let start_ns = clock.now_ns() + 20_000_000;
        (start_ns, start_ns.saturating_add(self.warmup.as_nanos() as i64))
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (from, to) = text.split_once("..").unwrap_or((text, text));
        match (from.trim().parse(), to.trim().parse()) {
            (Ok(from @ 0.0..=1e9), Ok(to @ 0.0..=1e9)) if from + to > 0.0 => Ok(Self { from, to }),
            _ => Err("give operations a second above 0, such as 5000, or a ramp such as 1000..50000"),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.from == self.to { write!(f, "{}", self.from) } else { write!(f, "{}..{}", self.from, self.to) }
    }
}
