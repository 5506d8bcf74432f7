//! `topics`: a table's life from creation to deletion.

mod confirm;
mod describe;
mod restore;
mod trim;

use confirm::confirm;
use describe::shards_under;
use kafkatable::text::offsets;
use kafkatable_kafka::prepare_table;
use kafkatable_log::Topic;

use crate::{
    args::{AcceptArgs, ShapeArgs, TableArgs},
    system,
};

/// Create, describe, trim, delete or restore a table's topics
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  kafkatable topics trim --kafka localhost:9092 --prefix shop.")]
pub enum Command {
    /// Create the topics that are missing, and check those that exist. A replica does the same when it starts
    Create {
        #[command(flatten)]
        accept: AcceptArgs,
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
    Restore(restore::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Create { accept, shape, table } => {
                let (cluster, shape) = (table.cluster.connect()?, shape.shape());
                for shard in shape.shards.all() {
                    prepare_table(&cluster, &table.prefix, shape.kind, shard, accept.accepted())?;
                }
                describe::print_table(&cluster, &table.prefix)?;
            }
            Self::Describe(table) => describe::print_table(&table.cluster.connect()?, &table.prefix)?,
            Self::Trim(args) => return args.run(),
            Self::Delete { yes, table } => delete(&table, yes)?,
            Self::Restore(args) => args.run()?,
        }
        Ok(0)
    }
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
