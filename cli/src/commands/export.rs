use std::path::PathBuf;

use kafkatable_kafka::ClusterLog;
use kafkatable_log::{Log, Topic, export, lacking_shards};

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
        system::print(format_args!("written to {}", self.output.display())).map(|()| 0)
    }
}
