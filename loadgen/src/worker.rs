//! One thread of the generator: its connections, and its share of the clients.

use std::{sync::mpsc::SyncSender, time::Duration};

use futures_util::future::try_join_all;
use kafkatable::Client;
use kafkatable_runfolder::Clock;
use nix::time::ClockId;
use rand::{RngExt, seq::IndexedRandom};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Length, Load, Replicas,
    actor::Actor,
    context::Context,
    edges::{Case, OPERATIONS_PER_CASE},
    journal::Page,
    pace::{Pace, Punctuality},
    plan::Plan,
    session::Session,
    turns,
};

const HANDOVER_INTERVAL: Duration = Duration::from_millis(20);
/// The least time that operations get after the load has ended.
const DRAIN_MIN: Duration = Duration::from_secs(5);

/// What all workers are told.
pub struct Settings<'a> {
    pub load: &'a Load,
    pub replicas: &'a Replicas,
    pub clock: Clock,
    pub start_ns: i64,
    pub run: String,
    pub workers: u32,
    pub stop: CancellationToken,
}

pub struct Effort {
    pub cpu: Duration,
    pub punctuality: Punctuality,
}

pub fn run(settings: &Settings<'_>, worker: u32, pages: &SyncSender<Page>) -> Result<Effort, Error> {
    let Settings { load, clock, start_ns, workers, .. } = *settings;
    let measure_from_ns = start_ns.saturating_add(load.warmup.as_nanos() as i64);
    let end_ns = match load.length {
        Length::Time(time) => measure_from_ns.saturating_add(time.as_nanos() as i64),
        Length::Operations(_) => i64::MAX,
    };
    let mut pace = Pace::closed(clock, end_ns, load.timeout.max(DRAIN_MIN));
    if let Some(rate) = load.rate {
        pace = pace.opened(Plan::new(load, rate, worker, workers), start_ns)?;
    }
    let context = Context::new(load, settings.replicas.clone(), clock, pace, measure_from_ns);
    let clients = context.clients()?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Connecting is no part of any operation's latency. A replica that is away shows in the attempts.
    runtime.block_on(try_join_all(clients.iter().map(|client| client.describe_replicas(clock.until(start_ns)))))?;
    runtime.block_on(async {
        tokio::time::sleep(clock.until(start_ns)).await;
        let numbers = (worker..load.clients.get()).step_by(workers as usize);
        let actor = |number| run_actor(&context, &clients, load, &settings.run, number);
        let finished = turns::run_all(numbers, actor, context.connections.len());
        let hand_over = async {
            while pages.send(context.page.take()).is_ok() {
                tokio::time::sleep(HANDOVER_INTERVAL).await;
            }
        };
        tokio::select! {
            () = finished => {}
            _ = async { tokio::join!(hand_over, context.pace.obey(&settings.stop), std::future::pending::<()>()) } => {}
        }
    });
    _ = pages.send(context.page.take());
    context.error.take().map_or(Ok(()), Err)?;
    Ok(Effort { cpu: thread_cpu(), punctuality: context.pace.punctuality() })
}

pub fn thread_cpu() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

async fn run_actor(context: &Context, by_shard: &[Client], load: &Load, run: &str, number: u32) {
    let clients = u64::from(load.clients.get());
    let quota = match load.length {
        Length::Operations(count) => count.get() / clients + u64::from(u64::from(number) < count.get() % clients),
        Length::Time(_) => u64::MAX,
    };
    let mut actor = Actor::new(Session::new(context, by_shard, number as usize, quota), load, run, number);
    let case_chance = load.edge_cases / (load.edge_cases + OPERATIONS_PER_CASE * (1.0 - load.edge_cases));
    loop {
        let random = &mut actor.workload.random;
        let done = match random.random_bool(case_chance).then(|| Case::all(load.cancels).choose(random)).flatten() {
            // Boxed, so that the ordinary client stays small.
            Some(&case) => Box::pin(actor.play(case)).await,
            None => actor.work().await,
        };
        actor.session.commit();
        if done.is_none() {
            return;
        }
    }
}
