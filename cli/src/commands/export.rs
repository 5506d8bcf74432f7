use std::path::PathBuf;

use kafkatable_kafka::{Cluster, LiveLog, Log, Topic, export};

use crate::{
    args::{self, KafkaArgs},
    system,
};

/// Copy a table's topics into a folder, in Kafka's segment format: for `checker --log`, or as a backup
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable export --kafka localhost:9092 --prefix shop. -o backup")]
pub struct Args {
    /// Kafka's bootstrap address
    #[arg(long, value_name = "ADDR")]
    kafka: String,
    /// The table, if Kafka holds several
    #[arg(long, value_parser = args::prefix)]
    prefix: Option<String>,
    /// The folder to write
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    settings: KafkaArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let mut log = LiveLog::open(&Cluster::connect(&self.settings.settings(&self.kafka)?)?, self.prefix.as_deref())?;
        let spans = export(&mut log, &self.output, |_| 0)?;
        for (topic, span) in Topic::ALL.into_iter().zip(spans) {
            system::print(format_args!("{}: {}", log.topics().name(topic), super::topics::offsets(&span)))?;
        }
        system::print(format_args!("written to {}", self.output.display())).map(|()| 0)
    }
}
