//! The load flags of `run` and `loadgen`.

use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use kafkatable::Kind;
use kafkatable_loadgen::{Arrivals, KeyDistribution, Length, Load, Rate};

use super::{duration, positive_duration, share};
use crate::system;

#[derive(clap::Args)]
#[command(next_help_heading = "Load")]
pub struct LoadArgs {
    /// Logical clients, each with one request outstanding
    #[arg(short, long, value_name = "N", value_parser = super::clients, default_value = "64")]
    clients: NonZeroU32,
    /// Connections to each replica, each with a thread [default: half of the cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=256))]
    connections: Option<u32>,
    /// How long the load runs after the warm-up
    #[arg(short, long, value_name = "TIME", value_parser = positive_duration, default_value = "10s")]
    duration: Duration,
    /// Run this many operations instead; retries do not count
    #[arg(short = 'n', long, value_name = "N", conflicts_with = "duration")]
    requests: Option<NonZeroU64>,
    /// Open loop: operations a second in all, or a ramp such as 1000..50000. Latency counts from the planned time
    #[arg(short, long)]
    rate: Option<Rate>,
    /// How an open loop spaces its operations
    #[arg(long, value_enum, ignore_case = true, default_value = "even")]
    arrivals: ArrivalsName,
    /// Load that is checked, but left out of the figures
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "0s")]
    warmup: Duration,
    /// How long one attempt waits before the next replica is asked [default: 5s; 1s with --faults]
    #[arg(long, value_name = "TIME", value_parser = positive_duration)]
    timeout: Option<Duration>,
    /// How many keys there are
    #[arg(long, value_name = "N", default_value = "1000")]
    keys: NonZeroU64,
    /// Pad keys to this length
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=kafkatable::NAME_MAX_BYTES as i64))]
    key_bytes: Option<u32>,
    /// In a string table, pad values to this length
    #[arg(long, value_name = "N", default_value = "100", value_parser = clap::value_parser!(u32).range(..=kafkatable::VALUE_MAX_BYTES as i64))]
    value_bytes: u32,
    /// How keys are chosen
    #[arg(long, value_enum, ignore_case = true, default_value = "uniform")]
    distribution: DistributionName,
    /// The share of gets or lookups
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "0.5")]
    reads: f64,
    /// The share of unusual but legal requests [default: 0.02 in run, 0 in loadgen]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    edge_cases: Option<f64>,
    /// Watch the table with this many clients, scan it now and then, and check what they see
    #[arg(long, value_name = "N", default_value = "0", value_parser = clap::value_parser!(u32).range(..=10_000))]
    watchers: u32,
    /// How long a replica gathers changes for a watcher; 0s sends them at once
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "100ms")]
    watch_interval: Duration,
    /// The same seed gives the same requests and faults [default: random]
    #[arg(long)]
    seed: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ArrivalsName {
    Even,
    Poisson,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DistributionName {
    Uniform,
    /// YCSB's: key k is chosen in proportion to 1/k^0.99
    Zipfian,
    /// 80% of the operations go to 20% of the keys
    Hotspot,
}

/// What differs between the commands.
pub struct Defaults {
    pub kind: Kind,
    pub owns_table: bool,
    pub has_faults: bool,
}

impl LoadArgs {
    pub fn load(&self, defaults: &Defaults) -> Load {
        let connections = self.connections.unwrap_or_else(|| system::serving_threads() as u32);
        Load {
            kind: defaults.kind,
            clients: self.clients,
            connections: NonZeroU32::new(connections).unwrap_or(NonZeroU32::MIN),
            length: self.requests.map_or(Length::Time(self.duration), Length::Operations),
            warmup: self.warmup,
            rate: self.rate,
            arrivals: match self.arrivals {
                ArrivalsName::Even => Arrivals::Even,
                ArrivalsName::Poisson => Arrivals::Poisson,
            },
            timeout: self.timeout.unwrap_or(Duration::from_secs(if defaults.has_faults { 1 } else { 5 })),
            keys: self.keys,
            key_bytes: self.key_bytes.unwrap_or(0) as usize,
            value_bytes: self.value_bytes as usize,
            distribution: match self.distribution {
                DistributionName::Uniform => KeyDistribution::Uniform,
                DistributionName::Zipfian => KeyDistribution::Zipfian,
                DistributionName::Hotspot => KeyDistribution::Hotspot,
            },
            reads: self.reads,
            edge_cases: self.edge_cases.unwrap_or(if defaults.owns_table { 0.02 } else { 0.0 }),
            seed: self.seed.unwrap_or_else(|| rand::random::<u32>().into()),
            owns_table: defaults.owns_table,
            cancels: defaults.has_faults,
            watchers: self.watchers,
            watch_interval: self.watch_interval,
        }
    }
}
