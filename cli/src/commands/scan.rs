use anyhow::ensure;
use kafkatable::{Value, wire::ScanRequest};

use crate::{args::ClientArgs, live::print, system};

/// Print all keys, each shard's as of one offset, with every write that was answered before
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable scan --replicas localhost:3333 --key-prefix fruit/ --format csv")]
pub struct Args {
    /// Only the keys that start with this
    #[arg(long, value_name = "TEXT")]
    key_prefix: Option<String>,
    /// Only JSON gives every key and value exactly. It is one line per shard
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Take the replica's state as it is, even while Kafka is away. It may lack writes that were answered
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
        let (mut updates, mut failures) = (Vec::new(), Vec::new());
        for scan in system::runtime()?.block_on(self.client.client()?.scan_shards::<Value>(&request))? {
            match scan {
                Ok(update) => updates.push(update),
                Err(error) => failures.push(error.to_string()),
            }
        }
        if let Some(first) = updates.first() {
            print::note_shards(first.shard.shards());
            system::print_with(|out| match self.format {
                Format::Text => updates.iter().try_for_each(|update| print::text(out, update)),
                Format::Csv => print::csv(out, &updates),
                Format::Json => updates.iter().try_for_each(|update| print::scan_json(out, update)),
            })?;
        }
        let lacking = if updates.is_empty() { "" } else { "the output lacks the keys of some shards: " };
        ensure!(failures.is_empty(), "{lacking}{}", failures.join("; "));
        // Freeing millions of strings one by one would take a good part of the time.
        std::mem::forget(updates);
        Ok(0)
    }
}
