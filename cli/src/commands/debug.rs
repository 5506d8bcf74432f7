use std::io::Write;

use anyhow::Context;
use kafkatable::{
    Shard, Value,
    snapshot::{Entry, Header, View},
    text::{Quoted, counted},
};
use kafkatable_report::escape;

use crate::{args::ClientArgs, live::print, state, system};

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

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        for address in &self.client.replicas {
            let (holding, bytes) = state::fetch(address, self.client.tls.load()?, self.client.timeout)?;
            let state = State::read(holding.shard, &bytes).with_context(|| format!("the state of {address}"))?;
            system::print_with(|out| if self.format == "json" { state.json(out) } else { state.text(out) })?;
        }
        Ok(0)
    }
}

/// Keys and clients are in the order of their names.
struct State<'a> {
    shard: Shard,
    header: Header,
    keys: Vec<(&'a str, Value<&'a str>)>,
    clients: Vec<(&'a str, Value<&'a str>)>,
}

impl<'a> State<'a> {
    fn read(shard: Shard, bytes: &'a [u8]) -> anyhow::Result<Self> {
        let view = View::parse(bytes)?;
        let (mut keys, mut clients) = (Vec::with_capacity(view.keys), Vec::new());
        for entry in view.entries() {
            match entry? {
                Entry::Key(key, value) => keys.push((key, value)),
                Entry::Client(client, counter) => clients.push((client, Value::Count(counter))),
                Entry::LastRequest(..) => {}
            }
        }
        [&mut keys, &mut clients].into_iter().for_each(|entries| entries.sort_unstable_by_key(|&(name, _)| name));
        Ok(Self { shard, header: view.header, keys, clients })
    }

    fn text(&self, out: &mut impl Write) -> std::io::Result<()> {
        let Header { replica, offset, ordering_offset, .. } = &self.header;
        writeln!(
            out,
            "{}{} at offset {offset}, ordering offset {ordering_offset}",
            self.shard.label(),
            Quoted(replica)
        )?;
        for (noun, entries) in [("key", &self.keys), ("client", &self.clients)] {
            writeln!(out, "{}", counted(entries.len() as u64, noun))?;
            print::text_entries(out, entries.iter().copied())?;
        }
        Ok(())
    }

    fn json(&self, out: &mut impl Write) -> std::io::Result<()> {
        let Header { replica, offset, ordering_offset, .. } = &self.header;
        print::begin_json(out, self.shard)?;
        write!(out, r#""replicaId":"#)?;
        escape::write_json(out, &serde_json::to_string(replica)?)?;
        write!(out, r#","operationsOffset":{offset},"snapshotOrderingOffset":{ordering_offset},"table":"#)?;
        print::json_entries(out, self.keys.iter().copied())?;
        write!(out, r#","clientCounters":"#)?;
        print::json_entries(out, self.clients.iter().copied())?;
        writeln!(out, "}}")
    }
}
