//! A model of the network between the real client and the replicas.

use std::future::pending;

use bytes::Bytes;
use kafkatable::{
    Client,
    client::{BoxFuture, Code, Connection, Failure, LinkId, MessageStream, Options, Transport},
};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::{
    FaultKind,
    replica::{serve_stream, serve_unary},
    world::{ProcessId, Sim, replica_name},
};

/// A connection to one replica, which the client knows as `r1:1`, `r2:1` and so on.
pub fn connection(sim: &Sim, replica: usize) -> Connection {
    let address = format!("{}:1", replica_name(replica)).parse().expect("a host and a port");
    Connection::over(address, Link { sim: sim.clone(), replica, process: Mutex::new(None) })
}

/// A client of all replicas, whose list begins at `first`.
pub fn client(sim: &Sim, first: usize) -> Client {
    let replicas = sim.world().setup.replicas();
    let connections = (first..first + replicas).map(|replica| connection(sim, replica % replicas));
    Client::over(connections.collect(), Options::default()).expect("there is a replica")
}

struct Link {
    sim: Sim,
    replica: usize,
    /// The one that it has connected to.
    process: Mutex<Option<ProcessId>>,
}

impl Link {
    /// A client learns that a process has ended only if it can reach that machine.
    fn current(&self) -> Option<ProcessId> {
        let world = self.sim.world();
        let is_up = |id: &ProcessId| {
            world.processes[id.0].is_alive() || world.is_active(self.replica, FaultKind::ClientPartition)
        };
        self.process.lock().filter(is_up)
    }

    async fn connect(&self) -> Result<ProcessId, Failure> {
        if let Some(id) = self.current() {
            return Ok(id);
        }
        if !cross(&self.sim, self.replica).await {
            pending::<()>().await;
        }
        let running = self.sim.world().running(self.replica);
        *self.process.lock() = running;
        running.ok_or_else(|| Failure::unsent("connection refused"))
    }
}

/// Waits for one message to pass between a client and a replica. Returns false if it is lost.
async fn cross(sim: &Sim, replica: usize) -> bool {
    if sim.world().suffers(replica, FaultKind::ClientPartition, 1.0) {
        sim.until(|world| !world.is_active(replica, FaultKind::ClientPartition)).await;
    }
    let is_late = sim.world().suffers(replica, FaultKind::LateMessages, 0.5);
    if is_late {
        sim.delay(100..=6000).await
    } else {
        sim.travel().await
    }
    !sim.world().suffers(replica, FaultKind::LostMessages, 0.3)
}

/// The copy comes second. If it came first, the client's one attempt at a read would be answered as a retry, which no
/// history could show.
fn maybe_repeat(sim: &Sim, id: ProcessId, (path, frame): (&'static str, &Bytes)) {
    if sim.with(|world| world.suffers(world.processes[id.0].replica, FaultKind::RepeatedCalls, 0.5)) {
        let (sim, frame) = (sim.clone(), frame.clone());
        tokio::spawn(async move {
            sim.delay(1..=3000).await;
            _ = serve_unary(&sim, id, (path, frame), pending()).await;
        });
    }
}

impl Transport for Link {
    fn unary(&self, path: &'static str, frame: Bytes) -> BoxFuture<'_, Result<Bytes, Failure>> {
        Box::pin(async move {
            let (id, replica, (mut respond, response)) = (self.connect().await?, self.replica, oneshot::channel());
            // The call goes on its way even if its client leaves.
            let sim = self.sim.clone();
            tokio::spawn(async move {
                if cross(&sim, replica).await {
                    maybe_repeat(&sim, id, (path, &frame));
                    let result = serve_unary(&sim, id, (path, frame), respond.closed()).await;
                    if cross(&sim, replica).await {
                        _ = respond.send(result);
                    }
                }
            });
            match response.await {
                Ok(result) => result,
                Err(_lost) => pending().await,
            }
        })
    }

    fn stream(&self, path: &'static str, frame: Bytes) -> BoxFuture<'_, Result<Box<dyn MessageStream>, Failure>> {
        Box::pin(async move {
            let (id, replica, (stream, messages)) = (self.connect().await?, self.replica, mpsc::channel(1));
            let sim = self.sim.clone();
            tokio::spawn(async move {
                if cross(&sim, replica).await {
                    serve_stream(&sim, id, (path, frame), &stream).await;
                }
            });
            Ok(Box::new(Messages { sim: self.sim.clone(), replica, messages }) as Box<dyn MessageStream>)
        })
    }

    fn link(&self) -> Option<LinkId> {
        self.current().map(|id| LinkId(id.0 as u64))
    }

    fn separate(&self) -> Box<dyn Transport> {
        Box::new(Self { sim: self.sim.clone(), replica: self.replica, process: Mutex::new(None) })
    }
}

struct Messages {
    sim: Sim,
    replica: usize,
    messages: mpsc::Receiver<Result<Bytes, Failure>>,
}

impl MessageStream for Messages {
    /// TCP loses nothing from the middle of a stream, so a lost message ends it.
    fn next(&mut self) -> BoxFuture<'_, Result<Option<Bytes>, Failure>> {
        Box::pin(async {
            let message = self.messages.recv().await;
            match cross(&self.sim, self.replica).await {
                true => message.transpose(),
                false => Err(Failure::new(Code::Unavailable, "the connection broke")),
            }
        })
    }
}
