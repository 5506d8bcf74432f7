use anyhow::ensure;
use kafkatable_kafka::ClusterLog;
use kafkatable_log::Log;
use kafkatable_maintenance::{Cut, JavaReplicas, Trim};

use super::confirm::confirm;
use crate::{args::TableArgs, progress::Line, system::print};

/// Drop what lies before the two newest snapshots that a replay proves right. Replicas may be running
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Trim although Java replicas serve the table, and keep what they need. Not all of them restart right after that
    #[arg(long, conflicts_with = "no_java")]
    for_java: bool,
    /// Do not keep what Java replicas would need to restart, although the table has had some
    #[arg(long)]
    no_java: bool,
    #[command(flatten)]
    table: TableArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let (cluster, mut cuts, mut refusals) = (self.table.cluster.connect()?, Vec::new(), Vec::new());
        // A shard that cannot be trimmed does not keep the others from it.
        for mut log in ClusterLog::open(&cluster, Some(&self.table.prefix))? {
            match self.plan(&mut log) {
                Ok(more) => cuts.extend(more),
                Err(error) => refusals.push(format!("{}{error:#}", log.topics().shard().label())),
            }
        }
        if !cuts.is_empty() {
            cuts.iter().try_for_each(|cut| {
                print(format_args!("will drop from {}: {}", cut.topic, kafkatable::text::offsets(&cut.offsets)))
            })?;
            confirm(self.yes)?;
            cuts.iter().try_for_each(|cut| cluster.trim(&cut.topic, cut.offsets.end))?;
            print("trimmed")?;
        }
        ensure!(refusals.is_empty(), "{}", refusals.join("; "));
        Ok(0)
    }

    /// What to drop from which of one shard's topics, in the order in which to do it.
    fn plan(&self, log: &mut ClusterLog) -> anyhow::Result<Vec<Cut>> {
        let java = match (self.for_java, self.no_java) {
            (true, _) => JavaReplicas::Provide,
            (_, true) => JavaReplicas::Ignore,
            _ => JavaReplicas::Refuse,
        };
        let (label, line) = (log.topics().shard().label(), Line::new());
        let planned = Trim::plan(log, java, &|done, all| line.show_replay(done, all));
        drop(line);
        let Some(Trim { kept: [older, newer], provides_for_java, cuts }) = planned? else {
            print(format_args!("{label}there is nothing to drop: since the last trim, {}", Trim::TOO_FEW_SNAPSHOTS))?;
            return Ok(Vec::new());
        };
        print(format_args!("{label}keeping the snapshots of offsets {older} and {newer}, which equal a replay"))?;
        if provides_for_java {
            print("keeping what Java replicas need")?;
        }
        if cuts.is_empty() {
            print(format_args!("{label}there is nothing to drop"))?;
        }
        Ok(cuts)
    }
}
