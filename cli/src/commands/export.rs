use std::path::PathBuf;

use kafkatable_kafka::{LiveLog, Log, Topic, export, lacking_shards};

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
        let logs = LiveLog::open(&self.cluster.connect()?, self.prefix.as_deref())?;
        for shard in lacking_shards(&logs) {
            system::say(format_args!("warning: shard {shard} has no topics, and without it this cannot be restored"));
        }
        for mut log in logs {
            let spans = export(&mut log, &self.output, |_| 0)?;
            for (topic, span) in Topic::ALL.into_iter().zip(spans) {
                system::print(format_args!("{}: {}", log.topics().name(topic), super::topics::offsets(&span)))?;
            }
        }
        system::print(format_args!("written to {}", self.output.display())).map(|()| 0)
    }
}
