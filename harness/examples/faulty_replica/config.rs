//! The arguments of one replica.

use clap::{Args, value_parser};
use kafkatable::{Kind, Shard};

use crate::bug::Bug;

#[derive(Args)]
pub struct Config {
    /// A broker's host:port
    pub kafka: String,
    /// This replica's name
    pub name: String,
    /// The port to serve on, at 127.0.0.1
    pub port: u16,
    /// The number of offsets from one snapshot turn to the next
    #[arg(value_name = "X", value_parser = value_parser!(i64).range(1..=i64::from(i32::MAX)))]
    pub snapshot_every: i64,
    /// What the topics' names start with
    pub prefix: String,
    /// What the table holds
    #[arg(long, value_name = "counters|strings", default_value_t)]
    pub table: Kind,
    /// Which shard of how many this replica holds
    #[arg(long, value_name = "N/M", default_value_t)]
    pub shard: Shard,
    /// The bug to switch on, by its number in --list
    #[arg(long, value_name = "N")]
    pub bug: Option<Bug>,
}
