//! Runs a load from start to end, and writes its files as it goes.

use std::{
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use kafkatable_runfolder::{
    Clock, Generator, RunFolder,
    latency::{Latency, Point, Recorder},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Error, Load, Replicas,
    journal::{HistoryFile, Page},
    pace::Punctuality,
    worker::{self, Effort, Settings, thread_cpu},
    workload::KEY_PREFIX,
};

/// Pages that may wait for the disk. Beyond that the workers wait, so that memory does not grow.
const PAGES_MAX: usize = 64;
/// Samples of a second have all come in this long after it.
const SETTLE_NS: i64 = 200_000_000;

#[derive(Clone, Copy, Default)]
pub struct Progress {
    pub elapsed: Duration,
    /// After the warm-up.
    pub operations: u64,
    pub last_second: Option<Point>,
}

pub struct Driven {
    pub latency: Latency,
    pub generator: Generator,
}

/// A name for this run's clients that no other run has.
pub(crate) fn fresh_run_name() -> String {
    format!("{:012x}", rand::random::<u64>() >> 16)
}

/// Drives the load from `start_ns` on, until it is over or `stop` is cancelled, and then lets operations finish.
pub fn drive(
    load: &Load,
    replicas: &Replicas,
    folder: &RunFolder,
    (clock, start_ns): (Clock, i64),
    stop: &CancellationToken,
    progress: &mut dyn FnMut(Progress),
) -> Result<Driven, Error> {
    let mut history = HistoryFile::create(&folder.history())?;
    let names = replicas.targets.iter().map(|target| target.name.clone()).collect();
    let mut recorder = Recorder::create(folder.path(), names, clock.origin_unix_ns(), 1)?;
    let workers = load.connections.min(load.clients).get();
    // In a table that is in use, the prefix tells the generator's client ids from those of the users.
    let run = format!("{}{}", if load.owns_table { "" } else { KEY_PREFIX }, fresh_run_name());
    let settings = &Settings { load, replicas, clock, start_ns, run, workers, stop: stop.child_token() };
    let cpu_before = thread_cpu();

    let (attempts, efforts) = thread::scope(|scope| {
        let (sender, pages) = mpsc::sync_channel(PAGES_MAX);
        let spawn = move |worker| {
            let sender = sender.clone();
            thread::Builder::new()
                .name("load".into())
                .spawn_scoped(scope, move || worker::run(settings, worker, &sender))
        };
        let threads: Vec<_> = (0..workers).map(spawn).collect();
        let attempts = write_pages(pages, settings, &mut history, &mut recorder, progress);
        settings.stop.cancel();
        let join = |thread: thread::ScopedJoinHandle<'_, _>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        (attempts, threads.into_iter().map(|thread| join(thread?)).collect::<Result<Vec<_>, _>>())
    });
    let (attempts, efforts) = (attempts?, efforts?);
    let cpu = thread_cpu() - cpu_before + efforts.iter().map(|effort| effort.cpu).sum();
    let generator = Generator {
        attempts,
        cpu_us_per_attempt: cpu.as_secs_f64() * 1e6 / attempts.max(1) as f64,
        target_ops_per_s: load.rate.map(|rate| rate.mean()),
        interrupted: stop.is_cancelled(),
        ..sum_up(efforts, (clock.now_ns() - start_ns) as f64 / 1e9)
    };
    Ok(Driven { latency: recorder.finish()?, generator })
}

/// Ends when all workers have. Returns the number of rows.
fn write_pages(
    pages: Receiver<Page>,
    settings: &Settings<'_>,
    history: &mut HistoryFile,
    recorder: &mut Recorder,
    progress: &mut dyn FnMut(Progress),
) -> Result<u64, Error> {
    let (mut attempts, mut operations) = (0, 0);
    for page in pages {
        history.append(&page.rows)?;
        page.samples.iter().for_each(|sample| recorder.record(sample));
        attempts += page.attempts;
        operations += page.samples.len() as u64;
        let now_ns = settings.clock.now_ns();
        let elapsed = Duration::from_nanos((now_ns - settings.start_ns).max(0) as u64);
        progress(Progress { elapsed, operations, last_second: recorder.close_before(now_ns - SETTLE_NS)? });
    }
    Ok(attempts)
}

fn sum_up(efforts: Vec<Effort>, seconds: f64) -> Generator {
    let busiest = efforts.iter().map(|effort| effort.cpu).max().unwrap_or_default();
    let mut all = Punctuality::default();
    for Effort { punctuality, .. } in efforts {
        all.lateness_ns += punctuality.lateness_ns;
        all.queued += punctuality.queued;
        all.unsent += punctuality.unsent;
    }
    let lateness_us =
        |percent| (!all.lateness_ns.is_empty()).then(|| all.lateness_ns.value_at_percentile(percent) as f64 / 1e3);
    Generator {
        busiest_thread_share: busiest.as_secs_f64() / seconds.max(0.1),
        lateness_p50_us: lateness_us(50.0),
        lateness_p99_us: lateness_us(99.0),
        queued_share: all.queued as f64 / all.lateness_ns.len().max(1) as f64,
        unsent: all.unsent,
        ..Generator::default()
    }
}
