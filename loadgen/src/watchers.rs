//! Watchers and scans of one shard beside the load, on a thread of their own. They record what arrives, and judge nothing.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::join_all;
use kafkatable::{
    Shard, Value,
    client::{Code, Connection},
    live::{Update, Watch, scan_once},
};
use kafkatable_runfolder::{
    Clock, RunFolder, Watched,
    watched::{Delivery, Writer},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::{
    runtime::Runtime,
    sync::watch,
    task::JoinHandle,
    time::{Instant, sleep, timeout},
};

use crate::{Error, Load, Replicas, workload::KEY_PREFIX};

/// About a ninth of the load's keys.
const FEW_KEYS: &str = "loadgen/1";
const SCAN_PAUSE_MIN: Duration = Duration::from_millis(250);
/// A pause is this many times as long as the scan before it, so that scans of a large table do not become the load.
const SCAN_PAUSE_FACTOR: u32 = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Watchers {
    runtime: Runtime,
    log: Arc<DeliveryLog>,
    interval: Duration,
    /// The prefix of all that may be recorded. Other people's keys and values are no business of a load.
    all_keys: &'static str,
    /// For one scan, and for a watcher's first update.
    limit: Duration,
    /// Per watcher, the replica that it started at and the offset of its last update.
    watchers: Vec<(String, watch::Receiver<Option<i64>>)>,
    scanner: Option<JoinHandle<()>>,
    /// The replicas that are scanned once more at the end.
    last_scanned: Vec<Source>,
}

#[derive(Clone)]
struct Source {
    name: String,
    connection: Connection,
}

struct DeliveryLog {
    shard: Shard,
    clock: Clock,
    state: Mutex<LogState>,
}

struct LogState {
    /// Nothing is written after a failure, since a mirror with a gap would look like a replica's fault.
    file: Result<Writer, kafkatable_runfolder::Error>,
    deliveries: u64,
    without_service: BTreeSet<String>,
}

impl Watchers {
    /// Returns once each has its first update, or has had time for it. `None` if the load asks for no watchers.
    pub fn start(
        load: &Load,
        replicas: &Replicas,
        shard: Shard,
        folder: &RunFolder,
        clock: Clock,
    ) -> Result<Option<Self>, Error> {
        if load.watchers == 0 {
            return Ok(None);
        }
        let (replicas, file) = (&replicas.of_shard(shard), Ok(Writer::create(&folder.of_shard(shard).watched())?));
        let state = Mutex::new(LogState { file, deliveries: 0, without_service: BTreeSet::new() });
        let mut all = Self {
            runtime: tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("watch")
                .enable_all()
                .build()?,
            log: Arc::new(DeliveryLog { shard, clock, state }),
            interval: load.watch_interval,
            all_keys: if load.owns_table { "" } else { KEY_PREFIX },
            limit: load.timeout,
            watchers: Vec::new(),
            scanner: None,
            last_scanned: Vec::new(),
        };
        all.last_scanned = all.with_service(replicas);
        // Watchers and scans take these in turn.
        let key_prefixes = [all.all_keys, FEW_KEYS, all.all_keys, KEY_PREFIX];
        if !all.last_scanned.is_empty() {
            for number in 0..load.watchers as usize {
                // Each has connections of its own, as separate programs would.
                let mut sources = all.log.sources(replicas);
                let first = number % sources.len();
                sources.rotate_left(first);
                all.add(sources, key_prefixes[number % key_prefixes.len()]);
            }
            let scans = scan_in_turn(Arc::clone(&all.log), all.last_scanned.clone(), key_prefixes, all.limit);
            all.scanner = Some(all.runtime.spawn(scans));
            all.await_offset(i64::MIN, all.limit);
        }
        Ok(Some(all))
    }

    /// Adds a watcher for each of these replicas that cannot leave it. Faults drive the others from replica to
    /// replica, so without these a replica that lets its watchers down could end the run with none.
    pub fn watch_each_alone(&mut self, replicas: &Replicas) {
        self.last_scanned = self.with_service(replicas);
        for source in self.last_scanned.clone() {
            self.add(vec![source], self.all_keys);
        }
        self.await_offset(i64::MIN, self.limit);
    }

    /// Gives the watchers `deadline` to reach `final_offset`, and each replica as long to answer one more scan.
    pub fn finish(self, final_offset: i64, deadline: Duration) -> Result<Watched, Error> {
        self.scanner.iter().for_each(JoinHandle::abort);
        let scan = async |source: &Source| {
            let attempts = async {
                while !self.log.scan(source, self.all_keys, deadline).await && self.log.may_serve(&source.name) {
                    sleep(RETRY_PAUSE).await;
                }
            };
            timeout(deadline, attempts).await.err().map(|_| source.name.clone())
        };
        let unscanned = self.runtime.block_on(join_all(self.last_scanned.iter().map(scan)));
        self.await_offset(final_offset, deadline);
        drop(self.runtime);

        let state = self.log.state();
        if let Err(error) = &state.file {
            return Err(kafkatable_runfolder::Error::at(&error.path)(&error.reason).into());
        }
        Ok(Watched {
            first_replicas: self.watchers.into_iter().map(|(replica, _)| replica).collect(),
            deliveries: state.deliveries,
            without_service: state.without_service.iter().cloned().collect(),
            unscanned: unscanned.into_iter().flatten().collect(),
            final_offset,
            deadline_s: deadline.as_secs_f64(),
        })
    }

    /// A small scan tells which replicas lack the service. One that does not answer is taken to have it.
    fn with_service(&self, replicas: &Replicas) -> Vec<Source> {
        let mut sources = self.log.sources(replicas);
        let scans = sources.iter().map(|source| self.log.scan(source, FEW_KEYS, self.limit));
        self.runtime.block_on(join_all(scans));
        sources.retain(|source| self.log.may_serve(&source.name));
        sources
    }

    fn add(&mut self, sources: Vec<Source>, key_prefix: &'static str) {
        let (log, number, interval) = (Arc::clone(&self.log), self.watchers.len() as u32, self.interval);
        let (reached, receiver) = watch::channel(None);
        self.watchers.push((sources[0].name.clone(), receiver));
        self.runtime.spawn(async move {
            let connections = sources.iter().map(|source| source.connection.clone()).collect();
            let mut watch = Watch::of_shard(connections, log.shard, key_prefix, interval);
            loop {
                let start_ns = log.clock.now_ns();
                // A watcher that stays away shows as one that never reached the end.
                let Ok(update) = watch.next().await else {
                    sleep(RETRY_PAUSE).await;
                    continue;
                };
                let offset = update.offset;
                log.record(Some(number), &sources[watch.replica()], key_prefix, start_ns, update);
                reached.send_replace(Some(offset));
            }
        });
    }

    fn await_offset(&self, offset: i64, limit: Duration) {
        let all = async {
            for (_, reached) in &self.watchers {
                _ = reached.clone().wait_for(|&reached| reached >= Some(offset)).await;
            }
        };
        self.runtime.block_on(async { _ = timeout(limit, all).await });
    }
}

async fn scan_in_turn(log: Arc<DeliveryLog>, sources: Vec<Source>, key_prefixes: [&str; 4], limit: Duration) {
    let mut pause = SCAN_PAUSE_MIN;
    for key_prefix in key_prefixes.into_iter().cycle() {
        for source in &sources {
            sleep(pause).await;
            let started = Instant::now();
            if log.scan(source, key_prefix, limit).await {
                pause = SCAN_PAUSE_MIN.max(started.elapsed() * SCAN_PAUSE_FACTOR);
            }
        }
    }
}

impl DeliveryLog {
    fn state(&self) -> MutexGuard<'_, LogState> {
        self.state.lock()
    }

    fn may_serve(&self, replica: &str) -> bool {
        !self.state().without_service.contains(replica)
    }

    /// New connections to the replicas that are not known to lack the service.
    fn sources(&self, replicas: &Replicas) -> Vec<Source> {
        let all = replicas.targets.iter().zip(replicas.connections());
        all.filter(|(target, _)| self.may_serve(&target.name))
            .map(|(target, connection)| Source { name: target.name.clone(), connection })
            .collect()
    }

    /// Returns whether it was answered.
    async fn scan(&self, source: &Source, key_prefix: &str, limit: Duration) -> bool {
        let start_ns = self.clock.now_ns();
        let scanned = scan_once(&source.connection, key_prefix, limit).await;
        if scanned.as_ref().is_err_and(|failure| failure.code == Code::Unimplemented) {
            self.state().without_service.insert(source.name.clone());
        }
        scanned.map(|update| self.record(None, source, key_prefix, start_ns, update)).is_ok()
    }

    fn record(&self, watcher: Option<u32>, source: &Source, key_prefix: &str, start_ns: i64, update: Update<Value>) {
        let (arrival_ns, Update { offset, whole, values, removed, .. }) = (self.clock.now_ns(), update);
        let (replica, key_prefix) = (source.name.clone(), key_prefix.to_owned());
        let mut delivery = Delivery {
            watcher,
            replica,
            key_prefix,
            start_ns,
            arrival_ns,
            offset,
            whole,
            removed,
            ..Delivery::default()
        };
        values.into_iter().for_each(|(key, value)| delivery.push(key, value));
        let mut state = self.state();
        state.deliveries += 1;
        if let Ok(Err(error)) = state.file.as_mut().map(|file| file.append(&delivery)) {
            state.file = Err(error);
        }
    }
}
