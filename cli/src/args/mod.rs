//! The flags that several commands share.

mod check;
mod connect;
mod load;

use std::{num::NonZeroU32, time::Duration};

pub use check::CheckArgs;
pub use connect::{ClientArgs, ClusterArgs, KafkaArgs, TableArgs, TlsArgs};
use kafkatable::{Kind, Shape, Shards};
use kafkatable_kafka::Accepted;
pub use load::{Defaults, LoadArgs};

use crate::system;

const CLIENTS_MAX: u32 = 1_000_000;
const DURATION_MAX: Duration = Duration::from_secs(365 * 86_400);

/// The shape of a table that is to be made.
#[derive(clap::Args)]
pub struct ShapeArgs {
    /// What the table holds
    #[arg(long, value_name = "counters|strings", default_value = "counters")]
    table: Kind,
    /// How many shards it has
    #[arg(long, value_name = "N", default_value = "1")]
    shards: Shards,
}

impl ShapeArgs {
    pub fn shape(&self) -> Shape {
        Shape { kind: self.table, shards: self.shards }
    }
}

/// The settings of existing topics that are refused unless they are accepted.
#[derive(clap::Args)]
pub struct AcceptArgs {
    /// Accept a retention limit on an existing topic
    #[arg(long)]
    accept_retention: bool,
    /// Accept unclean leader election, or min.insync.replicas=1, on an existing topic with several copies
    #[arg(long)]
    accept_lost_writes: bool,
}

impl AcceptArgs {
    pub fn accepted(&self) -> Accepted {
        Accepted { retention: self.accept_retention, lost_writes: self.accept_lost_writes }
    }
}

#[derive(clap::Args)]
pub struct Format {
    /// What goes to standard output
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: FormatName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Text,
    Json,
    Markdown,
}

impl Format {
    pub fn print(
        &self,
        text: impl FnOnce() -> String,
        json: impl FnOnce() -> String,
        markdown: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        system::print(match self.format {
            FormatName::Text => text(),
            FormatName::Json => json(),
            FormatName::Markdown => markdown(),
        })
    }
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let parsed = humantime::parse_duration(text).ok().filter(|&duration| duration <= DURATION_MAX);
    parsed.ok_or_else(|| "give a time of up to a year, with its unit: 500ms, 30s, 10m".to_owned())
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    duration(text)
        .and_then(|duration| if duration.is_zero() { Err("it must be longer than 0".to_owned()) } else { Ok(duration) })
}

/// `0.25` or `25%`.
pub fn share(text: &str) -> Result<f64, String> {
    let parsed = text
        .strip_suffix('%')
        .map_or_else(|| text.parse(), |percent| percent.trim().parse().map(|percent: f64| percent / 100.0));
    parsed
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "give a share from 0 to 1, or from 0% to 100%".to_owned())
}

pub fn clients(text: &str) -> Result<NonZeroU32, String> {
    let parsed = text.parse().ok().filter(|clients: &NonZeroU32| clients.get() <= CLIENTS_MAX);
    parsed.ok_or_else(|| "give a number of clients from 1 to 1000000".to_owned())
}

pub fn snapshot_every(text: &str) -> Result<NonZeroU32, String> {
    text.parse().map_err(|_| "X, the number of records between snapshots, must be from 1 to 4294967295".to_owned())
}

pub fn prefix(text: &str) -> Result<String, kafkatable_log::Error> {
    kafkatable_log::Topics::check_prefix(text).map(|()| text.to_owned())
}
