//! Runs the real recovery against the simulated log, while a trim may be going on.

use std::{num::NonZeroU32, ops::Range};

use kafkatable_log::{Error as LogError, Log, Topic, Topics, Visit};
use kafkatable_machine::{Error, Input, Recovered, StartFrom, recover};
use rand::RngExt;

use crate::{
    Milestone, operator,
    world::{Author, ProcessId, Sim, World, replica_name},
};

/// How long a cluster may stay silent before it counts as unreachable.
const PATIENCE_MS: u64 = 8000;

pub async fn load(sim: Sim, id: ProcessId, from: StartFrom) {
    let replica = sim.world().processes[id.0].replica;
    sim.delay(2..=200).await;
    let is_reached = sim.within(PATIENCE_MS, |world| !world.is_cut_from_kafka(replica)).await;
    sim.unpaused(id).await;
    let (result, era, chain) = sim.with(|world| {
        let is_sound = world.restoring.is_none() && [StartFrom::Newest, world.start_from].contains(&from);
        world.processes[id.0].loaded_in_era = is_sound.then_some(world.era());
        world.processes[id.0].loads += 1;
        let result = match is_reached {
            true => recover_now(world, replica, from),
            false => Err(LogError::Unreachable { address: "kafka".into(), reason: "no broker answers".into() }.into()),
        };
        let log = world.operations(world.setup.shard_of(replica));
        let chain = result.as_ref().ok().and_then(|recovered| log?.chain_before(recovered.table.next_offset()));
        note(world, replica, &result);
        (result, world.era(), chain)
    });
    // Decoding a large snapshot takes a while.
    sim.delay(1..=500).await;
    sim.unpaused(id).await;
    let mut world = sim.world();
    let is_loaded = result.is_ok();
    if is_loaded {
        (world.processes[id.0].era, world.processes[id.0].chain) = (era, chain.unwrap_or_default());
    }
    world.step(id, Input::Loaded(result.map(Box::new)));
    if is_loaded {
        world.audit(id);
    }
}

fn recover_now(world: &mut World, replica: usize, from: StartFrom) -> Result<Recovered, Error> {
    let (topics, every) = (world.topics_of(replica).clone(), NonZeroU32::new(world.setup.snapshot_every));
    // A real replica would be stopped by its first question about a topic that has just been deleted.
    if world.operations(topics.shard()).is_none() {
        return Err(Error::Deleted(topics.name(Topic::Operations).to_owned()));
    }
    recover(&mut RacingLog { world, topics }, from, every)
}

fn note(world: &mut World, replica: usize, result: &Result<Recovered, Error>) {
    let milestone = match result {
        Ok(Recovered { table, place, .. }) => {
            world.note(format_args!("{} loads the state of offset {}", replica_name(replica), table.offset()));
            let author =
                |topic, offset| world.store.0[world.topics_of(replica).name(topic)].slots[offset as usize].author;
            match place.filter(|_| table.offset() >= 0) {
                None => Milestone::StartFromBeginning,
                Some(place) if place.topic == Topic::Parts => Milestone::StartFromParts,
                Some(place) if author(place.topic, place.first) == Author::Foreign => Milestone::StartFromForeign,
                Some(_) => Milestone::StartFromSnapshot,
            }
        }
        Err(Error::Kafka(_) | Error::Deleted(_) | Error::NoSuchSnapshot(_)) => Milestone::StartWithoutKafka,
        Err(refusal) => {
            operator::hear_of_refusal(world);
            match refusal {
                Error::Truncated { .. } => Milestone::RefusedTruncated,
                Error::OtherLog { .. } => Milestone::RefusedOtherLog,
                _ => Milestone::RefusedGap,
            }
        }
    };
    world.has_lost_answers |= milestone == Milestone::StartFromForeign;
    world.coverage.reach(milestone);
}

/// Between any two questions, a trim that is under way may make its next cut.
struct RacingLog<'a> {
    world: &'a mut World,
    topics: Topics,
}

impl RacingLog<'_> {
    fn let_trim_go_on(&mut self) {
        if !self.world.cuts.is_empty() && self.world.random.random_bool(0.5) {
            self.world.coverage.reach(Milestone::StartDuringTrim);
            operator::make_next_cut(self.world);
        }
    }
}

impl Log for RacingLog<'_> {
    fn topics(&self) -> &Topics {
        &self.topics
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, LogError> {
        self.let_trim_go_on();
        self.world.store.log(&self.topics).span(topic)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), LogError> {
        self.let_trim_go_on();
        self.world.store.log(&self.topics).read(topic, offsets, visit)
    }
}
