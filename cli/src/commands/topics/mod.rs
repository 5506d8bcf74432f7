//! `topics`: a table's life from creation to deletion.

mod cuts;
mod describe;
mod trim;

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::ensure;
use kafkatable::{
    Shards,
    text::{counted, offsets},
};
use kafkatable_kafka::{Cluster, Retention, prepare_table};
use kafkatable_log::{FolderLog, Log, Topic, Topics};
use kafkatable_replica::StartFrom;

use crate::{
    args::{self, ShapeArgs, TableArgs},
    check::segments_in,
    system,
};

/// Create, describe, trim, delete or restore a table's topics
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  kafkatable topics trim --kafka localhost:9092 --prefix shop.")]
pub enum Command {
    /// Create the topics that are missing, and check those that exist. A replica does the same when it starts
    Create {
        /// Accept a retention limit on an existing topic
        #[arg(long)]
        accept_retention: bool,
        #[command(flatten)]
        shape: ShapeArgs,
        #[command(flatten)]
        table: TableArgs,
    },
    /// Show the topics' offsets and settings, and the newest snapshots
    Describe(TableArgs),
    Trim(trim::Args),
    /// Delete the table, with all its shards
    Delete {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        #[command(flatten)]
        table: TableArgs,
    },
    /// Make a new table that has the state of an export
    Restore {
        /// The export
        #[arg(value_name = "DIR")]
        export: PathBuf,
        /// The table in the export, if it holds several
        #[arg(long, value_name = "PREFIX", value_parser = args::prefix)]
        from_prefix: Option<String>,
        /// Replay the export from the snapshot of this offset, or from offset 0, whatever newer snapshots say
        #[arg(long, value_name = "OFFSET|none")]
        from_snapshot: Option<StartFrom>,
        /// Give the new table this many shards [default: as many as the export has]
        #[arg(long, value_name = "N")]
        shards: Option<Shards>,
        /// With --shards: go on although the exported table has had requests since, which the new one will lack
        #[arg(long, requires = "shards")]
        accept_loss: bool,
        #[command(flatten)]
        table: TableArgs,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Create { accept_retention, shape, table } => {
                let (cluster, shape) = (table.cluster.connect()?, shape.shape());
                let retention = if accept_retention { Retention::Accept } else { Retention::Refuse };
                for shard in shape.shards.all() {
                    prepare_table(&cluster, &table.prefix, shape.kind, shard, retention)?;
                }
                describe::print_table(&cluster, &table.prefix)?;
            }
            Self::Describe(table) => describe::print_table(&table.cluster.connect()?, &table.prefix)?,
            Self::Trim(args) => return args.run(),
            Self::Delete { yes, table } => delete(&table, yes)?,
            Self::Restore { export, from_prefix, from_snapshot, shards, accept_loss, table } => {
                let mut logs = FolderLog::open(&segments_in(&export).unwrap_or(export), from_prefix.as_deref())?;
                let (from, cluster) = (from_snapshot.unwrap_or_default(), table.cluster.connect()?);
                if shards.is_some() && !accept_loss {
                    refuse_outdated(&cluster, &mut logs)?;
                }
                for restored in kafkatable_replica::restore(&mut logs, from, &cluster, &table.prefix, shards)? {
                    let (label, prefix) = (restored.shard.label(), &table.prefix);
                    let [keys, clients] = [(restored.keys, "key"), (restored.clients, "client")]
                        .map(|(count, noun)| counted(count as u64, noun));
                    system::print(format_args!("{label}restored {keys} and {clients} under {prefix:?}"))?;
                }
            }
        }
        Ok(0)
    }
}

/// A move to another count is meant to lose nothing, unlike going back to a backup.
fn refuse_outdated(cluster: &Cluster, export: &mut [FolderLog]) -> anyhow::Result<()> {
    let existing = cluster.topic_names()?;
    for log in export {
        let (exported, name) = (log.span(Topic::Operations)?.end, log.topics().name(Topic::Operations));
        let end = if existing.contains(name) { cluster.span(name)?.end } else { 0 };
        ensure!(
            end <= exported,
            "{name} has grown since the export, by {}. Stop the table's replicas and export again, or pass --accept-loss",
            offsets(&(exported..end))
        );
    }
    Ok(())
}

/// Each shard that has any topic. There is at least one.
fn shards_under(cluster: &Cluster, prefix: &str) -> anyhow::Result<Vec<Topics>> {
    let shards = Topics::under(prefix, &cluster.topic_names()?)?;
    ensure!(!shards.is_empty(), "there is no table under the prefix {prefix:?}");
    Ok(shards)
}

fn delete(table: &TableArgs, yes: bool) -> anyhow::Result<()> {
    let cluster = table.cluster.connect()?;
    let (shards, existing) = (shards_under(&cluster, &table.prefix)?, cluster.topic_names()?);
    // The operations go first: if this breaks off, replicas refuse what is left.
    let names = Topic::ALL.into_iter().rev().flat_map(|topic| shards.iter().map(move |topics| topics.name(topic)));
    let names: Vec<_> = names.filter(|&name| existing.contains(name)).collect();
    for name in &names {
        system::print(format_args!("will delete {name}: {}", offsets(&cluster.span(name)?)))?;
    }
    confirm(yes)?;
    names.iter().try_for_each(|name| cluster.delete(name))?;
    system::print("deleted")
}

fn confirm(yes: bool) -> anyhow::Result<()> {
    if !yes {
        write!(io::stderr(), "This cannot be undone. Go on? [y/N] ")?;
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().to_lowercase();
        ensure!(["y", "yes"].contains(&answer.trim()), "nothing was changed; answer yes, or pass --yes");
    }
    Ok(())
}
