//! Keeps a replica running, and carries out its machine's outputs.

use std::num::NonZeroU32;

use kafkatable_log::{Error, Topic};
use kafkatable_machine::{Config, Input, Machine, Output, SpanAnswer, TICK, Time, WaitingLimit};
use rand::RngExt;
use tokio::{sync::mpsc, task::JoinSet};

use super::{load::load, produce, read::read};
use crate::{
    FaultKind,
    world::{Process, ProcessId, Sim, World, replica_name, sleep_ms},
};

/// How long the brokers get to say where the log ends.
const ANSWER_LIMIT_MS: u64 = 1000;

/// Starts the replica again whenever it has ended. A real one refuses to start while its operations topic is missing.
pub async fn supervise(sim: Sim, replica: usize) {
    let is_down =
        |world: &World| [FaultKind::Crash, FaultKind::Stop].iter().any(|&kind| world.is_active(replica, kind));
    loop {
        sim.until(|world| !is_down(world) && world.operations(world.setup.shard_of(replica)).is_some()).await;
        let (outputs, inbox) = mpsc::unbounded_channel();
        let id = sim.with(|world| start(world, replica, outputs));
        drive(&sim, id, inbox).await;
        sim.delay(20..=1500).await;
    }
}

fn start(world: &mut World, replica: usize, outputs: mpsc::UnboundedSender<(Output, usize)>) -> ProcessId {
    let setup = &world.setup;
    let machine = Machine::new(Config {
        name: replica_name(replica),
        kind: setup.shape.kind,
        shard: setup.shard_of(replica),
        snapshot_every: NonZeroU32::new(setup.snapshot_every).expect("X is at least 1"),
        snapshot_bytes_per_s: setup.snapshot_bytes_per_s,
        start_from: world.start_from,
        waiting_limit: WaitingLimit { count: setup.waiting_calls_max, ..WaitingLimit::default() },
        nonce: world.random.random(),
    });
    let id = ProcessId(world.processes.len());
    world.processes.push(Process::new(replica, machine, outputs, world.now_ms()));
    world.newest[replica] = Some(id);
    world.note(format_args!("{} starts", replica_name(replica)));
    id
}

/// Returns when the process has ended, and ends its tasks.
async fn drive(sim: &Sim, id: ProcessId, mut inbox: mpsc::UnboundedReceiver<(Output, usize)>) {
    let mut tasks = JoinSet::new();
    let (seeks, _) = tokio::sync::broadcast::channel(1);
    tasks.spawn(tick(sim.clone(), id));
    while let Some((output, era)) = inbox.recv().await {
        let sim = sim.clone();
        match output {
            Output::Load(from) => _ = tasks.spawn(load(sim, id, from)),
            Output::Seek(epoch, offset) => {
                _ = seeks.send(());
                let mut next_seek = seeks.subscribe();
                tasks.spawn(async move {
                    // The reader hears of the next seek a moment late, and may deliver more until then.
                    let replaced = async {
                        _ = next_seek.recv().await;
                        sim.travel().await;
                    };
                    tokio::select! {
                        biased;
                        () = replaced => {}
                        () = read(&sim, id, epoch, offset) => {}
                    }
                });
            }
            Output::Discard(_) => {}
            Output::AskSpan => _ = tasks.spawn(ask_span(sim, id)),
            Output::FlushAt(at) => _ = tasks.spawn(flush(sim, id, at)),
            Output::Append(batch) => _ = tasks.spawn(produce::append_batch(sim, id, batch)),
            Output::FindEntries(from) => _ = tasks.spawn(produce::find_entries(sim, id, from)),
            Output::AppendEntries { record, count } => {
                _ = tasks.spawn(produce::append_entries(sim, id, vec![record; count]))
            }
            Output::Publish(snapshot) => _ = tasks.spawn(produce::publish(sim, id, *snapshot, era)),
            Output::Reply(..) | Output::Ready(..) | Output::Health(_) | Output::Reconnect | Output::Exit(_) => {
                unreachable!("the world carries these out")
            }
        }
        while tasks.try_join_next().is_some() {}
    }
}

async fn tick(sim: Sim, id: ProcessId) {
    let start = sim.with(|world| Input::Start {
        topic: world.topics_of(world.processes[id.0].replica).name(Topic::Operations).to_owned(),
        record_max_bytes: world.setup.record_max_bytes,
    });
    sim.step(id, start).await;
    loop {
        tokio::time::sleep(TICK).await;
        sim.step(id, Input::Tick).await;
    }
}

/// It does nothing if a later time has been set meanwhile, or if another timer has made the flush.
async fn flush(sim: Sim, id: ProcessId, at: Time) {
    let clock = |world: &mut World| world.processes[id.0].time(world.now_ms());
    let now = sim.with(clock);
    if at > now {
        tokio::time::sleep(at - now).await;
    }
    sim.unpaused(id).await;
    let (now, mut world) = (sim.with(clock), sim.world());
    if world.processes[id.0].flush_at.take_if(|due| *due <= now).is_some() {
        world.step(id, Input::Flush);
    }
}

async fn ask_span(sim: Sim, id: ProcessId) {
    let replica = sim.world().processes[id.0].replica;
    let failure = |reason| Error::request("confirm the end of", "operations", reason);
    let is_reached = sim.within(ANSWER_LIMIT_MS, |world| !world.is_cut_from_kafka(replica)).await;
    let (answer, delay_ms) = sim.with(|world| {
        let span = world.operations(world.setup.shard_of(replica)).map(|log| log.span());
        let process = &world.processes[id.0];
        let stale_end = process.reader_stuck_at.map(|end| end.max(process.machine.table().next_offset()));
        let (answer, is_true) = match span {
            _ if !is_reached || world.suffers(replica, FaultKind::UnconfirmedEnd, 0.9) => {
                (SpanAnswer::Failed(failure("no broker answers")), false)
            }
            Some(span) if !world.suffers(replica, FaultKind::TopicDenied, 1.0) => {
                match stale_end.filter(|_| world.suffers(replica, FaultKind::BelievedLeader, 1.0)) {
                    Some(end) => (SpanAnswer::Covers(span.start.min(end)..end), false),
                    None => (SpanAnswer::Covers(span), true),
                }
            }
            missing_or_denied => (SpanAnswer::Denied(failure("it does not exist")), missing_or_denied.is_none()),
        };
        if !is_true {
            world.processes[id.0].excused_ms = world.now_ms();
        }
        (answer, world.latency_ms())
    });
    sleep_ms(delay_ms).await;
    sim.step(id, Input::Span(answer)).await;
}
