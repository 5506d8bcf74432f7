use crate::{args::ClientArgs, system};

/// Print a counter's value, which includes every inc that was answered before
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable get apples --replicas localhost:3333")]
pub struct Args {
    key: String,
    #[command(flatten)]
    client: ClientArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let value = system::runtime()?.block_on(self.client.client()?.get(&self.key))?;
        system::print(value).map(|()| 0)
    }
}
