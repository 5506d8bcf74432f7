//! A model of librdkafka's consumer, from one seek to the next.

use kafkatable_machine::{Epoch, Fetched, Input};
use rand::RngExt;

use crate::{
    FaultKind, Milestone, Promise,
    world::{Process, ProcessId, Sim, Slot, World, replica_name, sleep_ms},
};

/// What one fetch brings.
enum Batch {
    /// The slots from `first` on, of the log of `era`.
    Records {
        first: i64,
        slots: Vec<Slot>,
        era: usize,
        reaches_end: bool,
    },
    Event(Fetched<'static>),
}

struct Cursor {
    id: ProcessId,
    next: i64,
    connection: u64,
    /// How often its process had loaded a state before this seek.
    loads: u32,
    /// Of the last fetch. A reader knows nothing of the log from before its seek.
    era: Option<usize>,
    has_told_end: bool,
    has_told_outage: bool,
}

pub async fn read(sim: &Sim, id: ProcessId, epoch: Epoch, next: i64) {
    let Process { replica, connection, loads, .. } = sim.world().processes[id.0];
    sim.world().note(format_args!("{} reads from offset {next}", replica_name(replica)));
    let mut cursor = Cursor { id, next, connection, loads, era: None, has_told_end: false, has_told_outage: false };
    loop {
        sim.unpaused(id).await;
        let batch = sim.until_some(|world| cursor.fetch(world)).await;
        sleep_ms(sim.with(|world| match world.suffers(replica, FaultKind::SlowFetches, 0.8) {
            true => {
                let delay_ms = world.draw_ms(200..=9000);
                world.processes[id.0].slow_until_ms = world.now_ms() + delay_ms;
                delay_ms
            }
            false => world.latency_ms(),
        }))
        .await;
        sim.unpaused(id).await;
        match batch {
            Batch::Records { first, slots, era, reaches_end } => {
                let (world, end) = (&mut *sim.world(), first + slots.len() as i64);
                (first..).zip(slots).for_each(|(offset, slot)| deliver(world, id, epoch, offset, &slot, era));
                if reaches_end {
                    world.step_from(id, Input::Fetched(epoch, Fetched::End(end)), era);
                }
            }
            Batch::Event(event) => {
                let mut world = sim.world();
                world.note(format_args!("{}'s reader says {event:?}", replica_name(replica)));
                world.step(id, Input::Fetched(epoch, event));
                if matches!(event, Fetched::OutOfRange) {
                    return;
                }
            }
        }
    }
}

/// Gives the machine a record. If it applies that, the record must follow the very ones that it has applied before.
fn deliver(world: &mut World, id: ProcessId, epoch: Epoch, offset: i64, slot: &Slot, era: usize) {
    let Some(value) = &slot.value else { return };
    let before = world.processes[id.0].machine.table().offset();
    world.step_from(id, Input::Fetched(epoch, Fetched::Record { offset, value }), era);
    let process = &mut world.processes[id.0];
    if process.machine.table().offset() != before
        && std::mem::replace(&mut process.chain, slot.chain) != slot.chain_before
    {
        let name = replica_name(process.replica);
        world.violate(
            Promise::OneLog,
            format!("{name} applied offset {offset} of a log whose earlier records it has not applied"),
        );
    }
}

impl Cursor {
    /// `None` while there is nothing to tell.
    fn fetch(&mut self, world: &mut World) -> Option<Batch> {
        let (era, process) = (world.era(), &world.processes[self.id.0]);
        let (replica, stuck_at, hears_of_change) = (process.replica, process.reader_stuck_at, process.hears_of_change);
        let disturbed = Some(Batch::Event(Fetched::Disturbed));
        if std::mem::replace(&mut self.connection, process.connection) != process.connection {
            return disturbed;
        }
        let shard = world.setup.shard_of(replica);
        let span = world.operations(shard).filter(|_| !world.is_cut_from_kafka(replica)).map(|log| log.span());
        let Some(span) = span else {
            // A connection that is cut need not break.
            let is_first = !std::mem::replace(&mut self.has_told_outage, true);
            return disturbed.filter(|_| is_first && world.random.random_bool(0.5));
        };
        let followed = &mut world.processes[self.id.0].loads_followed;
        (self.has_told_outage, *followed) = (false, self.loads.max(*followed));
        if self.era.replace(era).is_some_and(|known| known != era) {
            if hears_of_change {
                return if world.random.random_bool(0.5) { disturbed } else { Some(Batch::Event(Fetched::Replaced)) };
            }
            world.coverage.reach(Milestone::SilentChange);
        }
        let end = stuck_at.map_or(span.end, |end| end.max(self.next).min(span.end));
        if self.next > end || (self.next < span.start && stuck_at.is_none()) {
            return Some(Batch::Event(Fetched::OutOfRange));
        }
        if self.next == end && self.has_told_end {
            return None;
        }
        if world.suffers(replica, FaultKind::BrokenFetches, 0.2) {
            return disturbed;
        }
        let (first, limit) = (self.next, world.draw_ms(8..=512) as i64);
        self.next = end.min(first + limit);
        self.has_told_end = self.next == end;
        let slots = world.operations(shard)?.slots[first as usize..self.next as usize].to_vec();
        Some(Batch::Records { first, slots, era, reaches_end: self.has_told_end })
    }
}
