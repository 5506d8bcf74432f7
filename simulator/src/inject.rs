//! Begins and ends one fault. Most kinds act through the models, which look for them among the active ones.

use kafkatable_machine::Input;
use rand::RngExt;

use crate::{
    Fault, FaultKind, operator, plant,
    world::{Sim, World, sleep_ms},
};

/// The longest that a topic is without a leader.
const ELECTION_MAX_MS: u64 = 4000;

pub async fn inject(sim: Sim, fault: Fault) {
    sleep_ms(fault.at_ms).await;
    let has_effect = sim.with(|world| {
        world.note(format_args!("FAULT: {fault}"));
        world.mark_trouble(|replica| fault.strikes(replica));
        let has_effect = begin(world, fault);
        if has_effect {
            world.coverage.hit(fault.kind);
        }
        has_effect
    });
    match fault.kind {
        FaultKind::Trim if has_effect => operator::finish_trim(&sim).await,
        FaultKind::DeposedLeader => {
            let lasts_ms = sim.world().draw_ms(100..=ELECTION_MAX_MS).min(fault.lasts_ms);
            tokio::join!(biased; hold(&sim, Fault { kind: FaultKind::KafkaDown, lasts_ms, ..fault }), hold(&sim, fault));
        }
        FaultKind::Stop => {
            let signal = async {
                let running = sim.world().running(fault.replica);
                if let Some(id) = running {
                    sim.step(id, Input::Stop).await;
                }
            };
            tokio::join!(biased; hold(&sim, fault), signal);
        }
        kind if kind.lengths_ms().is_some() => hold(&sim, fault).await,
        _ => {}
    }
}

/// Does what happens at once. Returns whether that was anything.
fn begin(world: &mut World, fault: Fault) -> bool {
    let (running, shard) = (world.running(fault.replica), world.setup.shard_of(fault.replica));
    match fault.kind {
        FaultKind::Crash => running.map(|id| world.end_process(id)).is_some(),
        FaultKind::Stop | FaultKind::Pause | FaultKind::KafkaPartition | FaultKind::KafkaDown => running.is_some(),
        FaultKind::ClockJump => {
            let jump_ms = world.draw_ms(1100..=60_000);
            running.map(|id| world.processes[id.0].clock_ahead_ms += jump_ms).is_some()
        }
        FaultKind::DeposedLeader | FaultKind::BelievedLeader => strand_at_leader(world),
        // The others change the topics, which the operator is just making.
        _ if world.restoring.is_some() => false,
        FaultKind::Junk => plant::junk(world, shard),
        FaultKind::Markers => plant::markers(world, shard),
        FaultKind::ForeignBurst => {
            let count = world.draw_ms(2..=200);
            plant::foreign_writes(world, shard, count)
        }
        FaultKind::ForeignSnapshot => plant::foreign_snapshot(world, shard),
        FaultKind::BadSnapshot => plant::bad_snapshot(world, shard),
        FaultKind::Trim => operator::plan_trim(world),
        FaultKind::TightTrim => plant::trim_tightly(world, shard),
        FaultKind::Expire => plant::expire(world, shard),
        FaultKind::Restore => {
            operator::order_restore(world);
            true
        }
        FaultKind::Truncate => plant::truncate(world, shard),
        FaultKind::Rewrite => plant::rewrite(world, shard),
        FaultKind::Recreate => plant::recreate(world, shard),
        _ => false,
    }
}

/// Most replicas stay connected to a leader whose log ends here.
fn strand_at_leader(world: &mut World) -> bool {
    let mut is_any_stranded = false;
    for replica in 0..world.setup.replicas() {
        let end = world.operations(world.setup.shard_of(replica)).map(|log| log.end());
        if let Some(id) = world.running(replica).filter(|_| end.is_some() && world.random.random_bool(0.7)) {
            let process = &mut world.processes[id.0];
            (process.reader_stuck_at, process.is_producer_stuck) = (process.reader_stuck_at.or(end), true);
            is_any_stranded = true;
        }
    }
    is_any_stranded
}

/// Keeps the fault active for its length. Healing ends it sooner, unless it strikes a replica that stays broken. A
/// deposed leader stays cut off, since replicas have to leave it by themselves.
async fn hold(sim: &Sim, fault: Fault) {
    let is_ended_by_healing = sim.with(|world| {
        world.active.push(fault);
        world.changed.notify_waiters();
        match fault.kind {
            FaultKind::DeposedLeader => false,
            kind => kind.is_global() || world.setup.is_healed(fault.replica),
        }
    });
    let heal_ms = sim.with(|world| world.setup.length_ms.saturating_sub(world.now_ms()));
    if fault.lasts_ms > heal_ms && !is_ended_by_healing {
        return;
    }
    sleep_ms(fault.lasts_ms.min(heal_ms)).await;
    let mut world = sim.world();
    let place = world.active.iter().position(|&active| active == fault).expect("it was added above");
    world.active.remove(place);
    world.note(format_args!("this fault is over: {fault}"));
    world.mark_trouble(|replica| fault.strikes(replica));
    if matches!(fault.kind, FaultKind::DeposedLeader | FaultKind::BelievedLeader) {
        let stranded = world.processes.iter_mut().filter(|it| it.reader_stuck_at.is_some() || it.is_producer_stuck);
        stranded.for_each(|process| process.reconnect());
    }
    world.changed.notify_waiters();
}
