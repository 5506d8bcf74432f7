//! Finds out which table a list of addresses stands for.

use std::time::Duration;

use anyhow::bail;
use kafkatable::{
    Shard,
    client::{Address, Connection, Error, Holding, Tls},
};
use kafkatable_loadgen::{Replicas, Target};

use crate::system;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// Asks each replica what it holds. Fails unless they are of one table, and every shard has one that answers.
pub fn reach(addresses: &[Address], tls: Option<Tls>) -> anyhow::Result<(Replicas, Holding)> {
    let distinct = addresses.iter().enumerate().filter(|&(place, address)| !addresses[..place].contains(address));
    let ask = |(place, address): (usize, &Address)| {
        let connection = Connection::new(address.clone(), tls.clone());
        async move { (place, connection.holding(CONNECT_LIMIT).await) }
    };
    let mut answers =
        system::runtime()?.block_on(async { tokio::task::JoinSet::from_iter(distinct.map(ask)).join_all().await });
    answers.sort_by_key(|&(place, _)| place);
    let failure =
        |(place, answer): &(usize, Result<_, _>)| Some(format!("{}: {}", addresses[*place], answer.as_ref().err()?));
    let failures: Vec<_> = answers.iter().filter_map(failure).collect();
    let Some((first, table)) =
        answers.iter().find_map(|(place, answer)| Some((&addresses[*place], answer.clone().ok()?)))
    else {
        bail!("cannot reach a replica at {}", failures.join("; "));
    };
    failures.iter().for_each(|failure| system::say(format_args!("warning: cannot reach {failure}")));
    let mut targets = Vec::new();
    for (place, answer) in answers {
        let address = &addresses[place];
        let shard = match answer {
            Ok(holding) if holding.fits_with(&table) => holding.shard,
            Ok(other) => {
                let named = |address: &Address, holding: &Holding| Box::new((address.clone(), holding.clone()));
                bail!(Error::Mixed { first: named(first, &table), second: named(address, &other) })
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
    Ok((Replicas { targets, tls }, Holding::clone(&table)))
}
