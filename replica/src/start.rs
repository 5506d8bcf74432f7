//! Starts the replica's threads and servers, and ends them.

use std::{
    net::SocketAddr,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Duration,
};

use kafkatable_kafka::{Acks, Cluster, ClusterLog, ClusterWriter, Producer, prepare_table};
use kafkatable_log::Topic;
use kafkatable_machine::{Input, Machine, TICK};
use tokio::{net::TcpListener, runtime::Handle, sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error,
    driver::{Driver, Inboxes},
    live::statsd,
    serve,
    shared::Shared,
    workers::{self, LogReader},
};

/// How long connections get to close, once every call has had its reply.
const CLOSE_LIMIT: Duration = Duration::from_millis(300);

/// Serves until `stop` is cancelled or `exit` is called, and then drains. Its threads end only with the process.
pub async fn run(config: Config, stop: CancellationToken) -> Result<(), Error> {
    let (exit, mut exits) = mpsc::unbounded_channel();
    let (driver, inboxes) = Driver::new(Machine::new(config.for_machine(rand::random())), exit.clone());
    let (cluster_id, feed, metrics) = Default::default();
    let shared = Arc::new(Shared { config, driver, cluster_id, feed, metrics });
    let (listener, address) = listen(shared.config.address()).await?;
    let close = CancellationToken::new();
    let mut server = tokio::spawn(serve::server(&shared, listener, &stop, close.clone())?);
    if let Some(address) = shared.config.metrics {
        let (listener, address) = listen(address).await?;
        tracing::info!("metrics are at http://{address}/metrics");
        tokio::spawn(serve::serve_metrics(Arc::clone(&shared), listener));
    }
    tokio::spawn(keep_time(Arc::clone(&shared)));
    let flushes = Arc::clone(&shared);
    tokio::spawn(async move { flushes.driver.pass_flushes_on().await });

    let (threads, runtime) = (Threads { shared: Arc::clone(&shared), exit }, Handle::current());
    threads.clone().spawn("follower", move |_| follow(&threads, inboxes, address, &runtime));
    let result = tokio::select! {
        () = stop.cancelled() => {
            shared.driver.step(Input::Stop);
            exits.recv().await.unwrap_or(Ok(()))
        }
        Some(result) = exits.recv() => result,
        _ = &mut server => return Err(Error::ThreadDied("server")),
    };
    shared.driver.step(Input::Abort);
    close.cancel();
    _ = timeout(CLOSE_LIMIT, server).await;
    result
}

async fn keep_time(shared: Arc<Shared>) {
    loop {
        tokio::time::sleep(TICK).await;
        shared.driver.step(Input::Tick);
    }
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|cause| Error::Listen { address, cause })
}

/// Prepares the topics, loads a state, starts the other threads, and then follows the log.
fn follow(threads: &Threads, inboxes: Inboxes, address: SocketAddr, server: &Handle) -> Result<(), Error> {
    let Shared { config, driver, cluster_id, .. } = &*threads.shared;
    let cluster = Cluster::connect(&config.kafka)?;
    _ = cluster_id.set(cluster.id().unwrap_or_default());
    let topics = prepare_table(&cluster, &config.prefix, config.kind, config.shard, config.accepted)?;
    let operations = Producer::fitted(&cluster, topics.name(Topic::Operations), Acks::ErrorsOnly)?;
    let ordering = Producer::fitted(&cluster, topics.name(Topic::Ordering), Acks::Offsets)?;
    let mut snapshots = ClusterWriter::new(&cluster, Acks::ErrorsOnly);
    snapshots.producer(topics.name(Topic::Snapshot))?;
    let mut reader =
        LogReader::new(driver, inboxes.reader, Arc::clone(&cluster), topics.clone(), config.snapshot_every)?;

    let topic = topics.name(Topic::Operations).to_owned();
    driver.step(Input::Start { topic: topic.clone(), record_max_bytes: operations.record_max_bytes() });
    if reader.do_jobs()?.is_none() {
        return Ok(());
    }
    tracing::info!("listening on {address}");

    if let Some(target) = config.statsd.clone() {
        threads.spawn("statsd", move |shared| statsd::run(shared, &target));
    }
    threads.spawn("appender", move |shared| workers::append(&shared.driver, operations));
    let own_topics = topics.clone();
    threads.spawn("publisher", move |shared| {
        snapshots.producer(own_topics.name(Topic::Snapshot))?.warm_up();
        workers::publish(&shared.driver, inboxes.publisher, snapshots, &own_topics);
        Ok(())
    });
    let own_cluster = Arc::clone(&cluster);
    threads.spawn("monitor", move |shared| {
        workers::monitor(&shared.driver, inboxes.monitor, &own_cluster, &topic);
        Ok(())
    });
    threads.spawn("queue", move |shared| {
        let open_log = || ClusterLog::new(&cluster, topics.clone());
        workers::queue(&shared.driver, inboxes.queue, ordering, &shared.config.name, open_log);
        Ok(())
    });
    reader.run(server)
}

#[derive(Clone)]
struct Threads {
    shared: Arc<Shared>,
    exit: mpsc::UnboundedSender<Result<(), Error>>,
}

impl Threads {
    /// A thread that fails or panics ends the replica: without it, the port would stay open on a state that is dead.
    fn spawn(&self, name: &'static str, work: impl FnOnce(&Shared) -> Result<(), Error> + Send + 'static) {
        let this = self.clone();
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let ended = catch_unwind(AssertUnwindSafe(|| work(&this.shared)));
            if let Err(error) = ended.unwrap_or(Err(Error::ThreadDied(name))) {
                _ = this.exit.send(Err(error));
            }
        });
        if spawned.is_err() {
            _ = self.exit.send(Err(Error::ThreadDied(name)));
        }
    }
}
