use std::path::PathBuf;

use anyhow::bail;
use kafkatable_kafka::ClusterLog;
use kafkatable_log::{FolderLog, Log, Topic, export, lacking_shards, trust};

use crate::{
    args::{self, ClusterArgs},
    system,
};

/// Copy a table's topics into a folder, in Kafka's segment format: for `checker --log`, or as a backup
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable export --kafka localhost:9092 --prefix shop. -o backup")]
pub struct Args {
    /// The table, if Kafka holds several
    #[arg(long, value_parser = args::prefix)]
    prefix: Option<String>,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    cluster: ClusterArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut logs = ClusterLog::open(&self.cluster.connect()?, self.prefix.as_deref())?;
        for shard in lacking_shards(&logs) {
            system::say(format_args!("warning: shard {shard} has no topics, and without it this cannot be restored"));
        }
        let written = export(&mut logs, &self.output, |_, _| 0)?;
        for (log, spans) in logs.iter().zip(written) {
            for (topic, span) in Topic::ALL.into_iter().zip(spans) {
                system::print(format_args!("{}: {}", log.topics().name(topic), kafkatable::text::offsets(&span)))?;
            }
        }
        FolderLog::open(&self.output, logs.first().map(|log| log.topics().prefix()))?
            .iter_mut()
            .try_for_each(refuse_short_log)?;
        system::print(format_args!("written to {}", self.output.display())).map(|()| 0)
    }
}

/// Snapshots are copied before the operations, so one that lies beyond them shows that records are lost.
fn refuse_short_log(copy: &mut FolderLog) -> anyhow::Result<()> {
    let (labels, end) = (trust::read_labels(copy)?, copy.span(Topic::Operations)?.end);
    let every = trust::infer_every(labels.iter().copied());
    match labels.iter().filter(|label| label.lies_beyond(end, every)).map(|label| label.offset).max() {
        Some(offset) => bail!(
            "the copy is no backup: it has a snapshot of offset {offset}, but {} ends before offset {end}, so it was \
             truncated or made anew. The files were kept as evidence",
            copy.topics().name(Topic::Operations)
        ),
        None => Ok(()),
    }
}
