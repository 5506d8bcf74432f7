//! `checker --replicas`: the states of running replicas, and whether they keep up with the log.

use std::{
    ops::Range,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use kafkatable::{
    Description,
    client::{Address, Tls},
    text::Quoted,
};
use kafkatable_checker::{Evidence, State};
use kafkatable_log::{Log, Topic};

use crate::state;

const STATE_LIMIT: Duration = Duration::from_secs(12);
/// How long a replica has to reach what the log held when it was first asked.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(10);
/// How far from the log's end its last record is looked for. The offsets after it are those of transactions.
const TAIL_OFFSETS: i64 = 1024;

/// A replica that has given its state.
pub struct Replica {
    pub address: Address,
    pub holding: Arc<Description>,
    name: String,
    offset: i64,
}

/// Adds each replica's state to the evidence. One that gives none makes the check inconclusive, and the rest is judged.
pub fn add_states(addresses: &[Address], tls: Option<&Tls>, evidence: &mut Evidence) -> Vec<Replica> {
    let mut replicas = Vec::new();
    for (address, fetched) in addresses.iter().zip(state::fetch_all(addresses, tls, STATE_LIMIT)) {
        let Ok((holding, bytes)) = fetched.inspect_err(|error| evidence.missing.push(format!("{error:#}"))) else {
            continue;
        };
        let (header, source, shard) = (state::header_of(&bytes), address.to_string(), holding.shard);
        let name = if header.replica.is_empty() { source.clone() } else { header.replica };
        evidence.replica_names.insert(source.clone(), name.clone());
        replicas.push(Replica { address: address.clone(), holding, name: name.clone(), offset: header.offset });
        evidence.states.push(State { shard, replica: name, source, is_final: false, bytes });
    }
    replicas
}

/// An old state can be right for its offset, so only this shows a replica that is stuck. Returns a sentence for each.
pub fn find_stuck(replicas: &[Replica], tls: Option<&Tls>, logs: &mut [impl Log]) -> anyhow::Result<Vec<String>> {
    let mut behind = Vec::new();
    for log in logs {
        let shard = log.topics().shard();
        let mut of_shard = replicas.iter().filter(|replica| replica.holding.shard == shard).peekable();
        if of_shard.peek().is_some() {
            let last = last_record(log)?;
            behind.extend(of_shard.filter(|replica| replica.offset < last).map(|replica| (replica, last)));
        }
    }
    Ok(thread::scope(|scope| {
        let waits: Vec<_> =
            behind.iter().map(|&(replica, last)| scope.spawn(move || replica.await_offset(last, tls))).collect();
        waits.into_iter().filter_map(|wait| wait.join().expect("waiting does not panic").err()).collect()
    }))
}

impl Replica {
    fn await_offset(&self, wanted: i64, tls: Option<&Tls>) -> Result<(), String> {
        let (started, mut reached) = (Instant::now(), self.offset);
        while reached < wanted {
            if started.elapsed() > CATCH_UP_LIMIT {
                return Err(format!(
                    "{} ({}) is behind: it stands at offset {reached}, and did not reach {wanted} within {CATCH_UP_LIMIT:?}",
                    Quoted(&self.name),
                    self.address
                ));
            }
            // Each question costs the replica an encoding of its whole state.
            thread::sleep(started.elapsed());
            reached = state::fetch(&self.address, tls.cloned(), STATE_LIMIT)
                .map_or(reached, |(_, bytes)| state::header_of(&bytes).offset);
        }
        Ok(())
    }
}

/// Its offset, or -1. Damage is left for the check to report.
fn last_record(log: &mut dyn Log) -> anyhow::Result<i64> {
    let (Range { start, end }, mut last) = (log.span(Topic::Operations)?, -1);
    match log.read_records(Topic::Operations, start.max(end - TAIL_OFFSETS)..end, &mut |record| last = record.offset) {
        Ok(()) | Err(kafkatable_log::Error::Damaged { .. }) => Ok(last),
        Err(error) => Err(error.into()),
    }
}
