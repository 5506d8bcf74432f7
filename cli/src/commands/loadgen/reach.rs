//! Finds out which table a list of addresses stands for, and which of them are alive.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::bail;
use kafkatable::{
    Client, Description, Shard,
    client::{Address, Failure, Options, Tls},
};
use kafkatable_loadgen::{Replicas, Target};

use crate::{state, system};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

type Answers = Vec<(Address, Result<Arc<Description>, Failure>)>;

pub struct Reached {
    pub replicas: Replicas,
    pub table: Description,
    dead_at_first: BTreeMap<String, String>,
}

/// Asks each replica what it holds. Fails unless they are of one table, and every shard has one that answers.
pub fn reach(addresses: &[Address], tls: Option<Tls>) -> anyhow::Result<Reached> {
    let distinct = addresses.iter().enumerate().filter(|&(place, address)| !addresses[..place].contains(address));
    let answers = describe(distinct.map(|(_, address)| address.clone()).collect(), tls.as_ref())?;
    let dead_at_first = failures(&answers);
    let listed: Vec<_> = dead_at_first.iter().map(|(address, failure)| format!("{address}: {failure}")).collect();
    let Some(table) = answers.iter().find_map(|(_, answer)| answer.as_ref().ok()) else {
        bail!("cannot reach a replica at {}", listed.join("; "));
    };
    listed.iter().for_each(|failure| system::say(format_args!("warning: cannot reach {failure}")));
    let mut targets = Vec::new();
    for (address, answer) in &answers {
        let shard = match answer {
            Ok(description) => description.shard,
            // It may come back, but in a table with shards there is no telling which keys it takes.
            Err(_) if table.shard == Shard::WHOLE => Shard::WHOLE,
            Err(_) => continue,
        };
        targets.push(Target { name: address.to_string(), address: address.clone(), shard });
    }
    if let Some(shard) = table.shard.shards().all().find(|&shard| targets.iter().all(|target| target.shard != shard)) {
        bail!("none of the replicas that answer holds shard {shard}");
    }
    Ok(Reached { replicas: Replicas { targets, tls }, table: Description::clone(table), dead_at_first })
}

impl Reached {
    /// The replicas that did not answer at first or do not answer now, each with its error.
    pub fn dead(&self) -> BTreeMap<String, String> {
        // If the replicas are no longer of one table, that error stands for each, and the run's results are still kept.
        let addresses = self.once_alive();
        let dead_now = match describe(addresses.clone(), self.replicas.tls.as_ref()) {
            Ok(answers) => failures(&answers),
            Err(error) => addresses.iter().map(|address| (address.to_string(), format!("{error:#}"))).collect(),
        };
        self.dead_at_first.clone().into_iter().chain(dead_now).collect()
    }

    /// By address, the name of each replica that gives one.
    pub fn names(&self) -> BTreeMap<String, String> {
        let addresses = self.once_alive();
        let states = state::fetch_all(&addresses, self.replicas.tls.as_ref(), CONNECT_LIMIT);
        let names = states
            .into_iter()
            .map(|fetched| Some(state::header_of(&fetched.ok()?.1).replica).filter(|name| !name.is_empty()));
        addresses.iter().zip(names).filter_map(|(address, name)| Some((address.to_string(), name?))).collect()
    }

    fn once_alive(&self) -> Vec<Address> {
        let alive = self.replicas.targets.iter().filter(|target| !self.dead_at_first.contains_key(&target.name));
        alive.map(|target| target.address.clone()).collect()
    }
}

/// Asks over new connections, so that no answer comes from a cache. The answers are in the order of the addresses.
fn describe(addresses: Vec<Address>, tls: Option<&Tls>) -> anyhow::Result<Answers> {
    let client = Client::with_options(&addresses, Options { tls: tls.cloned(), ..Options::default() })?;
    let descriptions = system::runtime()?.block_on(client.describe_replicas(CONNECT_LIMIT))?;
    Ok(addresses.into_iter().zip(descriptions).collect())
}

fn failures(answers: &Answers) -> BTreeMap<String, String> {
    answers
        .iter()
        .filter_map(|(address, answer)| Some((address.to_string(), answer.as_ref().err()?.to_string())))
        .collect()
}
