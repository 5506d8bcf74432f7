//! A file per subcommand. Each `run` returns the exit code, and an error is exit 2.

mod broker;
mod checker;
mod compare;
mod debug;
mod export;
mod get;
mod inc;
mod loadgen;
mod lookup;
mod remove;
mod replica;
mod run;
mod scan;
mod set;
mod topics;
mod watch;

use clap::{CommandFactory, Parser};

/// A replicated table of counters or strings whose log is Apache Kafka, with the tools that prove it right and measure it.
#[derive(Parser)]
#[command(name = "kafkatable", version, after_help = AFTER_HELP, max_term_width = 120)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  kafkatable run                  start a cluster, drive it for 10 s, and check it
  kafkatable run --faults all     the same under kills, pauses and cut links

Exit codes:
  0 all holds    1 a violation, a refused inc, or a missing key    2 bad usage, or it could not run
  3 inconclusive, or a write's outcome is unknown    4 correct, but a threshold was missed";

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Replica(replica::Args),
    Loadgen(loadgen::Args),
    Checker(checker::Args),
    Compare(compare::Args),
    Inc(inc::Args),
    Get(get::Args),
    Set(set::Args),
    Lookup(lookup::Args),
    Remove(remove::Args),
    Watch(watch::Args),
    Scan(scan::Args),
    Debug(debug::Args),
    Export(export::Args),
    #[command(subcommand)]
    Topics(topics::Command),
    Broker(broker::Args),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(kafkatable completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// A command that ends in a report keeps quiet about its steps.
    pub fn log_level(&self) -> tracing::Level {
        if matches!(self, Self::Replica(_) | Self::Broker(_) | Self::Topics(_)) {
            tracing::Level::INFO
        } else {
            tracing::Level::WARN
        }
    }

    pub fn run(self) -> anyhow::Result<u8> {
        match self {
            Self::Run(args) => args.run(),
            Self::Replica(args) => args.run(),
            Self::Loadgen(args) => args.run(),
            Self::Checker(args) => args.run(),
            Self::Compare(args) => args.run(),
            Self::Inc(args) => args.run(),
            Self::Get(args) => args.run(),
            Self::Set(args) => args.run(),
            Self::Lookup(args) => args.run(),
            Self::Remove(args) => args.run(),
            Self::Watch(args) => args.run(),
            Self::Scan(args) => args.run(),
            Self::Debug(args) => args.run(),
            Self::Export(args) => args.run(),
            Self::Topics(command) => command.run(),
            Self::Broker(args) => args.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "kafkatable", &mut script);
                crate::system::print(String::from_utf8_lossy(&script)).map(|()| 0)
            }
        }
    }
}
