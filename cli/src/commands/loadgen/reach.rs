//! Finds out which table a list of addresses stands for, and which of them are alive.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::bail;
use kafkatable::{
    Description, Shard,
    client::{Address, Connection, Error, Failure, Tls},
};
use kafkatable_loadgen::{Replicas, Target};
use tokio::{runtime::Runtime, task::JoinSet};

use crate::{state, system};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

type Answers = Vec<(Address, Result<Arc<Description>, Failure>)>;

pub struct Reached {
    pub replicas: Replicas,
    pub table: Description,
    dead_at_first: BTreeMap<String, String>,
    runtime: Runtime,
}

/// Asks each replica what it holds. Fails unless they are of one table, and every shard has one that answers.
pub fn reach(addresses: &[Address], tls: Option<Tls>) -> anyhow::Result<Reached> {
    let runtime = system::runtime()?;
    let distinct = addresses.iter().enumerate().filter(|&(place, address)| !addresses[..place].contains(address));
    let answers = runtime.block_on(ask_all(distinct.map(|(_, address)| address), tls.as_ref()));
    let dead_at_first = failures(&answers);
    let listed: Vec<_> = dead_at_first.iter().map(|(address, failure)| format!("{address}: {failure}")).collect();
    let Some((first, table)) = answers.iter().find_map(|(address, answer)| Some((address, answer.as_ref().ok()?)))
    else {
        bail!("cannot reach a replica at {}", listed.join("; "));
    };
    listed.iter().for_each(|failure| system::say(format_args!("warning: cannot reach {failure}")));
    let mut targets = Vec::new();
    for (address, answer) in &answers {
        let shard = match answer {
            Ok(holding) if holding.fits_with(table) => holding.shard,
            Ok(other) => {
                let named = |address: &Address, holding: &Description| Box::new((address.clone(), holding.clone()));
                bail!(Error::Mixed { first: named(first, table), second: named(address, other) })
            }
            // It may come back, but in a table with shards there is no telling which keys it takes.
            Err(_) if table.shard == Shard::WHOLE => Shard::WHOLE,
            Err(_) => continue,
        };
        targets.push(Target { name: address.to_string(), address: address.clone(), shard });
    }
    if let Some(shard) = table.shard.shards().all().find(|&shard| targets.iter().all(|target| target.shard != shard)) {
        bail!("none of the replicas that answer holds shard {shard}");
    }
    Ok(Reached { replicas: Replicas { targets, tls }, table: Description::clone(table), dead_at_first, runtime })
}

impl Reached {
    /// The replicas that did not answer at first or do not answer now, each with its error.
    pub fn dead(&self) -> BTreeMap<String, String> {
        let answers = self.runtime.block_on(ask_all(self.once_alive().iter(), self.replicas.tls.as_ref()));
        self.dead_at_first.clone().into_iter().chain(failures(&answers)).collect()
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

/// The answers are in the order of the addresses.
async fn ask_all(addresses: impl Iterator<Item = &Address>, tls: Option<&Tls>) -> Answers {
    let ask = |(place, address): (usize, &Address)| {
        let (address, connection) = (address.clone(), Connection::new(address.clone(), tls.cloned()));
        async move { (place, (address, connection.describe(CONNECT_LIMIT).await)) }
    };
    BTreeMap::from_iter(JoinSet::from_iter(addresses.enumerate().map(ask)).join_all().await).into_values().collect()
}

fn failures(answers: &Answers) -> BTreeMap<String, String> {
    answers
        .iter()
        .filter_map(|(address, answer)| Some((address.to_string(), answer.as_ref().err()?.to_string())))
        .collect()
}
