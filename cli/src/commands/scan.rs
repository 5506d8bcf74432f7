use kafkatable::wire::ScanRequest;

use crate::{args::ClientArgs, live::print, system};

/// Print all keys as of one offset, which includes every inc that was answered before. Writes nothing to the log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable scan --replicas localhost:3333 --key-prefix fruit/ --format csv")]
pub struct Args {
    /// Only the keys that start with this
    #[arg(long, value_name = "TEXT")]
    key_prefix: Option<String>,
    /// Only JSON gives every key exactly
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Take the replica's state as it is, even while Kafka is away. It may lack incs that were answered
    #[arg(long)]
    allow_stale: bool,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let request = ScanRequest { key_prefix: self.key_prefix.unwrap_or_default(), allow_stale: self.allow_stale };
        let update = system::runtime()?.block_on(self.client.client()?.scan_with(&request))?;
        system::print_with(|out| match self.format {
            Format::Text => print::text(out, &update),
            Format::Csv => print::csv(out, &update),
            Format::Json => print::scan_json(out, &update),
        })?;
        Ok(0)
    }
}
