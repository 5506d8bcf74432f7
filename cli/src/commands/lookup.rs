use std::io::{IsTerminal, Write, stdout};

use kafkatable::text::{Printable, Quoted};

use crate::{args::ClientArgs, exit, system};

/// Print a string and a line break. It reflects every write that was answered before. Exits with 1 if the key is missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable lookup greeting --replicas localhost:3333")]
pub struct Args {
    key: String,
    /// Add no line break, so that a file gets exactly the value
    #[arg(short, long)]
    no_newline: bool,
    #[command(flatten)]
    client: ClientArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let Some(value) = system::runtime()?.block_on(self.client.client()?.lookup(&self.key))? else {
            system::say(format_args!("{} is missing", Quoted(&self.key)));
            return Ok(exit::MISSING);
        };
        // A pipe gets the value exactly, and a terminal nothing that it would act on.
        system::print_with(|out| match stdout().is_terminal() {
            true => value.split('\n').try_for_each(|line| writeln!(out, "{}", Printable(line))),
            false => write!(out, "{value}{}", if self.no_newline { "" } else { "\n" }),
        })?;
        Ok(0)
    }
}
