use kafkatable::{Method, text::Quoted};

use crate::write::{Asked, WriteArgs};

/// Remove a string, exactly once. A key that is missing is no error. Exits with 3 if the outcome is unknown
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable remove greeting --replicas localhost:3333")]
pub struct Args {
    key: String,
    #[command(flatten)]
    write: WriteArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let key = Quoted(&self.key);
        self.write.run(&Asked { method: Method::Remove, arguments: &[&self.key], flags: &[] }, async |client| {
            let was_there = client.remove(&self.key).await?;
            Ok((0, if was_there { format!("removed: {key}") } else { format!("nothing to remove: {key} is missing") }))
        })
    }
}
