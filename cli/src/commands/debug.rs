use std::{collections::BTreeMap, fmt::Write, time::Duration};

use anyhow::Context;
use kafkatable::{
    client::{Address, Connection, Tls},
    snapshot::{Entry, View},
    text::{Quoted, counted},
};

use crate::{args::ClientArgs, system};

/// Print each replica's whole state, as of one offset
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable debug --replicas localhost:3333 --format json")]
pub struct Args {
    /// JSON is one line per replica
    #[arg(long, value_parser = ["text", "json"], default_value = "text")]
    format: String,
    #[command(flatten)]
    client: ClientArgs,
}

/// A replica's state, as an encoded snapshot.
pub fn fetch_state(address: &Address, tls: Option<Tls>, limit: Duration) -> anyhow::Result<Vec<u8>> {
    let state = system::runtime()?.block_on(Connection::new(address.clone(), tls).debug(limit));
    Ok(state.with_context(|| format!("cannot get the state of {address}"))?.into())
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        for address in &self.client.replicas {
            let state = fetch_state(address, self.client.tls.load()?, self.client.timeout)?;
            system::print(self.show(&state).with_context(|| format!("the state of {address}"))?)?;
        }
        Ok(0)
    }

    fn show(&self, state: &[u8]) -> anyhow::Result<String> {
        let view = View::parse(state)?;
        let (mut table, mut counters) = (Vec::new(), Vec::new());
        for entry in view.entries() {
            match entry? {
                Entry::Key(key, value) => table.push((key, value)),
                Entry::Client(client, counter) => counters.push((client, counter)),
                Entry::LastRequest(..) => {}
            }
        }
        let (header, table, counters) = (view.header, BTreeMap::from_iter(table), BTreeMap::from_iter(counters));
        if self.format == "json" {
            return Ok(format!(
                r#"{{"replicaId":{},"operationsOffset":{},"snapshotOrderingOffset":{},"table":{},"clientCounters":{}}}"#,
                serde_json::to_string(&header.replica)?,
                header.offset,
                header.ordering_offset,
                serde_json::to_string(&table)?,
                serde_json::to_string(&counters)?,
            ));
        }
        let mut text = format!(
            "{} at offset {}, ordering offset {}\n",
            Quoted(&header.replica),
            header.offset,
            header.ordering_offset
        );
        for (noun, entries) in [("key", table), ("client", counters)] {
            writeln!(text, "{}", counted(entries.len() as u64, noun))?;
            entries.iter().try_for_each(|(name, number)| writeln!(text, "  {name:?} {number}"))?;
        }
        Ok(text)
    }
}
