use std::path::PathBuf;

use anyhow::ensure;
use kafkatable::{
    Shards,
    text::{counted, offsets},
};
use kafkatable_kafka::{Acks, Cluster, ClusterWriter};
use kafkatable_log::{FolderLog, Log, Topic};
use kafkatable_maintenance::Restore;
use kafkatable_replica::StartFrom;

use crate::{
    args::{self, TableArgs},
    check::segments_in,
    progress::Line,
    system,
};

/// Make a new table that has the state of an export. It refuses a snapshot that differs from a replay
#[derive(clap::Args)]
pub struct Args {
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
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let folder = segments_in(&self.export).unwrap_or_else(|| self.export.clone());
        let mut logs = FolderLog::open(&folder, self.from_prefix.as_deref())?;
        let (from, cluster) = (self.from_snapshot.unwrap_or_default(), self.table.cluster.connect()?);
        if self.shards.is_some() && !self.accept_loss {
            refuse_outdated(&cluster, &mut logs)?;
        }
        let (prefix, line) = (&self.table.prefix, Line::new());
        let restore = Restore { prefix, shards: self.shards, from, progress: &|done, all| line.show_replay(done, all) };
        let all_restored = restore.run(&mut logs, &mut ClusterWriter::new(&cluster, Acks::Offsets));
        drop(line);
        for restored in all_restored? {
            let [keys, clients] =
                [(restored.keys, "key"), (restored.clients, "client")].map(|(count, noun)| counted(count as u64, noun));
            system::print(format_args!("{}restored {keys} and {clients} under {prefix:?}", restored.shard.label()))?;
        }
        Ok(())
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
