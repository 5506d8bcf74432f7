//! A run from start to end: first the faults, and then what must work once the log and one replica are healed.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use kafkatable::{Value, wire::ScanRequest};
use tokio::time::timeout;

use crate::{
    Promise, Scenario, clients,
    inject::inject,
    network, operator, plant,
    replica::supervise,
    watchers::{self, Watcher},
    world::{Sim, replica_name, sleep_ms},
};

/// For each thing that has to happen after healing. It has room for a restore, and for a long debt of snapshots.
const LIVENESS_LIMIT: Duration = Duration::from_secs(90);
const LOOK_INTERVAL_MS: u64 = 100;

/// Returns when all has happened that must, or a promise is broken. No client is left running.
pub async fn play(sim: &Sim, scenario: &Scenario) {
    let setup = &scenario.setup;
    (0..setup.replicas()).for_each(|replica| _ = tokio::spawn(supervise(sim.clone(), replica)));
    scenario.faults.iter().for_each(|&fault| _ = tokio::spawn(inject(sim.clone(), fault)));
    tokio::spawn(operator::restore_on_order(sim.clone()));
    let watchers: Vec<_> = (0..setup.watchers).map(|number| watchers::start(sim, number)).collect();
    let answered = Arc::new((0..setup.clients).map(|_| AtomicU64::new(0)).collect::<Vec<_>>());
    let clients = tokio::spawn(clients::run(sim.clone(), Arc::clone(&answered)));

    let phases = async {
        sleep_ms(setup.length_ms).await;
        sim.with(|world| {
            world.is_healed = true;
            world.note(format_args!("the log and the first replica of each shard are healed"));
        });
        let healed = || (0..setup.replicas()).filter(|&replica| setup.is_healed(replica));
        for replica in healed() {
            let serves = poll(|| sim.world().is_serving(replica));
            require(sim, serves, || format!("{} does not serve", replica_name(replica))).await;
        }
        let all_are_answered = poll(|| answered.iter().all(|began_ms| began_ms.load(Relaxed) > setup.length_ms));
        require(sim, all_are_answered, || "a client gets no answer".to_owned()).await;
        clients.abort();
        for replica in healed() {
            require(sim, await_snapshot(sim, replica), || format!("{} takes no snapshot", replica_name(replica))).await;
        }
        for (number, watcher) in watchers.iter().enumerate() {
            require(sim, await_mirror(sim, watcher), || format!("watcher {number} differs from a scan")).await;
        }
    };
    tokio::select! {
        biased;
        () = sim.until(|world| world.violation.is_some()) => {}
        () = phases => {}
    }
    // The attempts that are cut short here still have to reach the history.
    clients.abort();
    sleep_ms(1).await;
}

async fn require(sim: &Sim, event: impl Future<Output = ()>, describe: impl FnOnce() -> String) {
    if timeout(LIVENESS_LIMIT, event).await.is_err() {
        sim.world().violate(Promise::Liveness, format!("after {LIVENESS_LIMIT:?}, {}", describe()));
        tokio::task::yield_now().await;
    }
}

async fn poll(mut is_met: impl FnMut() -> bool) {
    while !is_met() {
        sleep_ms(LOOK_INTERVAL_MS).await;
    }
}

/// Makes turns until the replica has published on one.
async fn await_snapshot(sim: &Sim, replica: usize) {
    let before = sim.world().published[replica];
    poll(|| {
        let world = &mut *sim.world();
        if world.is_serving(replica) && world.restoring.is_none() {
            plant::foreign_writes(world, world.setup.shard_of(replica), world.setup.snapshot_every.into());
        }
        world.published[replica] > before
    })
    .await;
}

async fn await_mirror(sim: &Sim, watcher: &Watcher) {
    let request = ScanRequest { key_prefix: watcher.key_prefix.to_owned(), allow_stale: false };
    let client = network::client(sim, 0);
    loop {
        let scans = client.scan_shards::<Value>(&request).await;
        if let Ok(Ok(scans)) = scans.map(Result::<Vec<_>, _>::from_iter) {
            let (scanned, mirror) =
                (HashMap::from_iter(scans.into_iter().flat_map(|scan| scan.values)), watcher.mirror.view());
            if mirror.is_complete() && *mirror.values() == scanned {
                return;
            }
        }
        sleep_ms(5 * LOOK_INTERVAL_MS).await;
    }
}
