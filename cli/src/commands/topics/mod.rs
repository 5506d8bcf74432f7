//! `topics`: a table's life from creation to deletion.

mod describe;
mod trim;

use std::{
    io::{self, Write},
    ops::Range,
    path::PathBuf,
};

use anyhow::ensure;
use kafkatable::text::counted;
use kafkatable_kafka::{FolderLog, Retention, Topic, Topics, prepare_table};
use kafkatable_replica::StartFrom;

use super::checker::segments_in;
use crate::{
    args::{self, TableArgs},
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
        table: TableArgs,
    },
    /// Show the topics' offsets and settings, and the newest snapshots
    Describe(TableArgs),
    Trim(trim::Args),
    /// Delete the table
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
        #[command(flatten)]
        table: TableArgs,
    },
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Create { accept_retention, table } => {
                let cluster = table.connect()?;
                prepare_table(
                    &cluster,
                    &table.prefix,
                    if accept_retention { Retention::Accept } else { Retention::Refuse },
                )?;
                describe::print_table(&cluster, &table.prefix)?;
            }
            Self::Describe(table) => describe::print_table(&table.connect()?, &table.prefix)?,
            Self::Trim(args) => return args.run(),
            Self::Delete { yes, table } => delete(&table, yes)?,
            Self::Restore { export, from_prefix, from_snapshot, table } => {
                let mut log = FolderLog::open(&segments_in(&export).unwrap_or(export), from_prefix.as_deref())?;
                let restored = kafkatable_replica::restore(
                    &mut log,
                    from_snapshot.unwrap_or_default(),
                    &table.connect()?,
                    &table.prefix,
                )?;
                let (keys, clients) =
                    (counted(restored.keys as u64, "key"), counted(restored.clients as u64, "client"));
                system::print(format_args!(
                    "restored {keys} and {clients}, as of offset {} of the export, under {:?}",
                    restored.offset, table.prefix
                ))?;
            }
        }
        Ok(0)
    }
}

fn delete(table: &TableArgs, yes: bool) -> anyhow::Result<()> {
    let cluster = table.connect()?;
    let existing = cluster.topic_names()?;
    let topics = Topics::new(&table.prefix, &existing)?;
    // The operations go first: if this breaks off, replicas refuse what is left.
    let names: Vec<_> =
        Topic::ALL.into_iter().rev().map(|topic| topics.name(topic)).filter(|&name| existing.contains(name)).collect();
    ensure!(!names.is_empty(), "there is no table under the prefix {:?}", table.prefix);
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

pub fn offsets(span: &Range<i64>) -> String {
    if span.is_empty() { "no records".to_owned() } else { format!("offsets {} to {}", span.start, span.end - 1) }
}
