//! Programs that keep a mirror of the table through the real client. They live through all eras.

use std::time::Duration;

use kafkatable::{
    Value,
    client::Error,
    live::{Mirror, Reader},
};
use kafkatable_runfolder::watched::Delivery;
use rand::RngExt;

use crate::{
    Milestone, Promise,
    clients::KEY_PREFIXES,
    network,
    scenario::pick,
    world::{Sim, delivery, replica_name},
};

pub struct Watcher {
    pub key_prefix: &'static str,
    pub mirror: Reader<Value>,
}

pub fn start(sim: &Sim, number: usize) -> Watcher {
    let (key_prefix, mirror) = (KEY_PREFIXES[number % KEY_PREFIXES.len()], Mirror::default());
    let watcher = Watcher { key_prefix, mirror: mirror.reader() };
    tokio::spawn(follow(sim.clone(), number, key_prefix, mirror));
    watcher
}

async fn follow(sim: Sim, number: usize, key_prefix: &str, mut mirror: Mirror<Value>) {
    let replicas = sim.world().setup.replicas();
    let (first, interval_ms) =
        sim.with(|world| (world.random.random_range(0..replicas), pick(&mut world.random, &[200, 900])));
    let mut watch = network::client(&sim, first).watch_as(key_prefix, Duration::from_millis(interval_ms));
    loop {
        let next = watch.next().await;
        let mut world = sim.world();
        match next {
            Ok(update) => {
                // Later, only the replica that sent an update knows which log it is of.
                if world.era() == 0 {
                    let (shard, replica) = (update.shard, replica_name((first + watch.replica()) % replicas));
                    let seen =
                        Delivery { watcher: Some(number as u32), ..delivery(&replica, key_prefix, update.clone()) };
                    world.eras[0].deliveries[shard.index()].push(seen);
                }
                if let Err(refused) = mirror.apply(update) {
                    world.violate(Promise::ClientErrors, format!("the mirror of watcher {number} says: {refused}"));
                }
            }
            Err(Error::Rewound { shard, .. }) if world.era() > 0 => {
                world.note(format_args!("watcher {number} starts over"));
                world.coverage.reach(Milestone::WatchRewound);
                mirror.forget(shard);
            }
            Err(Error::Unreachable { .. } | Error::ShardDown { .. } | Error::WatchRefused { .. }) => {}
            Err(error) => world.violate(Promise::ClientErrors, format!("watcher {number} was told: {error}")),
        }
    }
}
