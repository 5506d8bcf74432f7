use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use kafkatable::{Method, VALUE_MAX_BYTES, text::Quoted};

use crate::write::{Asked, WriteArgs};

/// Store or replace a string, exactly once. Exits with 3 if the outcome is unknown
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kafkatable set greeting 'good morning' --replicas localhost:3333
  kafkatable set page --file index.html --replicas localhost:3333")]
pub struct Args {
    key: String,
    #[arg(required_unless_present = "file", allow_negative_numbers = true)]
    value: Option<String>,
    /// Take the value from this file, exactly as it is: up to 512 KiB of UTF-8
    #[arg(long, value_name = "FILE", conflicts_with = "value")]
    file: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let read = |path: &PathBuf| read_value(path).with_context(|| path.display().to_string());
        let value = self.file.as_ref().map_or(Ok(self.value.unwrap_or_default()), read)?;
        let path = self.file.map(|path| path.display().to_string());
        let asked = match &path {
            Some(path) => Asked { method: Method::Set, arguments: &[&self.key], flags: &["--file", path] },
            None => Asked { method: Method::Set, arguments: &[&self.key, &value], flags: &[] },
        };
        self.write.run(&asked, async |client| {
            client.set(&self.key, &value).await?;
            Ok((0, format!("stored: {} is {}", Quoted(&self.key), Quoted(&value))))
        })
    }
}

fn read_value(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(VALUE_MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= VALUE_MAX_BYTES, "it is over the limit for a value, which is 512 KiB");
    String::from_utf8(bytes).context("a value is text in UTF-8")
}
