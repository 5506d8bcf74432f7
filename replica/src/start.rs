//! Starts the replica's threads and servers, and ends them.

use std::{
    net::SocketAddr,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    thread,
    time::Duration,
};

use kafkatable_kafka::{Acks, Cluster, Producer, prepare_table};
use kafkatable_log::Topic;
use tokio::{net::TcpListener, sync::mpsc, time::timeout};
use tokio_util::sync::CancellationToken;

use crate::{
    Config, Error, appender,
    follower::Follower,
    live::statsd,
    serve,
    shared::Shared,
    snapshots::{keeper::Keeper, publisher},
    watchdog,
};

/// How long waiting calls get to finish, and then connections to close.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
const CLOSE_LIMIT: Duration = Duration::from_millis(300);

/// Serves until `stop` is cancelled or `exit` is called, and then drains. Its threads end only with the process.
pub async fn run(config: Config, stop: CancellationToken) -> Result<(), Error> {
    let shared = Arc::new(Shared::new(config));
    let (listener, address) = listen(shared.config.address()).await?;
    let close = CancellationToken::new();
    let mut server = tokio::spawn(serve::server(&shared, listener, &stop, close.clone())?);
    if let Some(address) = shared.config.metrics {
        let (listener, address) = listen(address).await?;
        tracing::info!("metrics are at http://{address}/metrics");
        tokio::spawn(serve::serve_metrics(Arc::clone(&shared), listener));
    }
    tokio::spawn(appender::gather(Arc::clone(&shared)));

    let (failed, mut failures) = mpsc::unbounded_channel();
    let threads = Threads { shared: Arc::clone(&shared), failed };
    threads.clone().spawn("follower", move |_| follow(&threads, address));
    let result = tokio::select! {
        () = stop.cancelled() => Ok(()),
        Some(error) = failures.recv() => Err(error),
        _ = &mut server => return Err(Error::ThreadDied("server")),
    };

    shared.update(|condition| {
        condition.stopping = true;
        condition.caught_up &= result.is_ok();
    });
    let drained = async {
        while shared.core.lock().calls.waiting() > 0 {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    _ = timeout(DRAIN_LIMIT, drained).await;
    shared.core.lock().calls.fail_all();
    close.cancel();
    _ = timeout(CLOSE_LIMIT, server).await;
    result
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    bound.map(|(address, listener)| (listener, address)).map_err(|cause| Error::Listen { address, cause })
}

/// Prepares the topics, recovers, starts the other threads, and then follows the log.
fn follow(threads: &Threads, address: SocketAddr) -> Result<(), Error> {
    let Threads { shared, .. } = threads;
    let config = &shared.config;
    let cluster = Cluster::connect(&config.kafka)?;
    _ = shared.cluster_id.set(cluster.id().unwrap_or_default());
    let topics = prepare_table(&cluster, &config.prefix, config.kind, config.shard, config.accepted)?;
    let operations = topics.name(Topic::Operations).to_owned();

    let (turns, publisher) = publisher::new(shared, &cluster, &topics)?;
    let producer = Producer::fitted(&cluster, &operations, Acks::ErrorsOnly)?;
    shared.core.lock().record_max_bytes = producer.record_max_bytes();
    let keeper = Keeper::new(&cluster, &topics, &config.name)?;
    let follower = Follower::recover(Arc::clone(shared), Arc::clone(&cluster), topics, turns)?;
    shared.feed.attach(Arc::clone(&cluster), operations.clone());
    tracing::info!("listening on {address}");

    if let Some(target) = config.statsd.clone() {
        threads.spawn("statsd", move |shared| statsd::run(shared, &target));
    }
    threads.spawn("appender", move |shared| appender::run(shared, producer));
    threads.spawn("publisher", move |shared| publisher.run(shared));
    threads.spawn("queue", move |shared| keeper.run(shared));
    threads.spawn("watchdog", move |shared| watchdog::run(shared, &cluster, &operations));
    follower.run()
}

#[derive(Clone)]
struct Threads {
    shared: Arc<Shared>,
    failed: mpsc::UnboundedSender<Error>,
}

impl Threads {
    /// A thread that fails or panics ends the replica: without it, the port would stay open on a state that is dead.
    fn spawn(&self, name: &'static str, work: impl FnOnce(&Shared) -> Result<(), Error> + Send + 'static) {
        let this = self.clone();
        let spawned = thread::Builder::new().name(name.to_owned()).spawn(move || {
            let ended = catch_unwind(AssertUnwindSafe(|| work(&this.shared)));
            if let Err(error) = ended.unwrap_or(Err(Error::ThreadDied(name))) {
                _ = this.failed.send(error);
            }
        });
        if spawned.is_err() {
            _ = self.failed.send(Error::ThreadDied(name));
        }
    }
}
