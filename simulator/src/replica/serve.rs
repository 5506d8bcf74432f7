//! A model of the replica's gRPC server: it turns calls into the machine's inputs, and paces watchers.

use std::time::Duration;

use bytes::Bytes;
use kafkatable::{
    Description, Method, Request,
    client::{Code, Failure},
    grpc,
    live::HEARTBEAT,
    wire::{KafkaTableDebugResponse, Page, ScanRequest, WatchRequest},
};
use kafkatable_machine::{Answer, CallId, EncodedPage, Freshness, Input, Refusal, Status, View};
use kafkatable_runfolder::watched::Delivery;
use prost::Message;
use tokio::{sync::mpsc, time::Instant};

use crate::world::{ProcessId, Sim, World, replica_name};

/// Takes a stream's messages, one at a time.
type Stream = mpsc::Sender<Result<Bytes, Failure>>;

fn refuse(refusal: Refusal) -> Failure {
    Failure::new(grpc::code(refusal.code()), refusal)
}

fn reset() -> Failure {
    Failure::new(Code::Unavailable, "the connection was reset")
}

fn message_of(frame: Bytes) -> Bytes {
    grpc::unframe(frame).expect("a whole frame")
}

/// `client_left` cancels the call.
pub async fn serve_unary(
    sim: &Sim,
    id: ProcessId,
    (path, frame): (&str, Bytes),
    client_left: impl Future<Output = ()>,
) -> Result<Bytes, Failure> {
    sim.unpaused(id).await;
    if let Some(method) = Method::ALL.into_iter().find(|method| method.path() == path) {
        let message = message_of(frame);
        let request = Request::from_message(method, &message).expect("the client encodes it well");
        let answer = submit(sim, id, |id| Input::Call { id, request }, client_left).await?;
        return Ok(message_of(answer.expect("a call has an answer").to_frame(method)));
    }
    if path.ends_with("/debug") {
        submit(sim, id, |id| Input::Read { id, freshness: Freshness::LogEnd }, client_left).await?;
        let mut world = sim.world();
        world.audit(id);
        let snapshot = world.processes[id.0].machine.debug_state().encode().into();
        return Ok(KafkaTableDebugResponse { snapshot }.encode_to_vec().into());
    }
    let world = sim.world();
    let process = &world.processes[id.0];
    match process.machine.status() {
        _ if !process.is_alive() => Err(reset()),
        status if !status.may_describe() => Err(refuse(Refusal::NotServing(status))),
        _ => Ok(Description::to_wire(&world.topics_of(process.replica).description()).encode_to_vec().into()),
    }
}

pub async fn serve_stream(sim: &Sim, id: ProcessId, (path, frame): (&str, Bytes), stream: &Stream) {
    sim.unpaused(id).await;
    let message = message_of(frame);
    let result = match path.ends_with("/watch") {
        true => watch(sim, id, Message::decode(message).expect("the client encodes it well"), stream).await,
        false => scan(sim, id, Message::decode(message).expect("the client encodes it well"), stream).await,
    };
    if let Err(failure) = result {
        _ = stream.send(Err(failure)).await;
    }
}

async fn submit<'a>(
    sim: &Sim,
    id: ProcessId,
    input: impl FnOnce(CallId) -> Input<'a>,
    client_left: impl Future<Output = ()>,
) -> Result<Option<Answer>, Failure> {
    let (call, reply) = sim.world().submit(id, input);
    tokio::select! {
        biased;
        reply = reply => reply.map_err(|_| reset())?.map_err(refuse),
        () = client_left => {
            sim.unpaused(id).await;
            sim.world().cancel(id, call);
            Err(Failure::new(Code::Cancelled, "the client has left"))
        }
    }
}

async fn scan(sim: &Sim, id: ProcessId, request: ScanRequest, stream: &Stream) -> Result<(), Failure> {
    let freshness = if request.allow_stale { Freshness::Any } else { Freshness::Current };
    submit(sim, id, |id| Input::Read { id, freshness }, stream.closed()).await?;
    let mut sender = Sender { id, key_prefix: &request.key_prefix, stream, recorded_as: None };
    sender.send(sim, None).await.map(drop)
}

async fn watch(sim: &Sim, id: ProcessId, request: WatchRequest, stream: &Stream) -> Result<(), Failure> {
    let freshness = Freshness::AtLeast(request.min_offset.unwrap_or(-1));
    submit(sim, id, |id| Input::Read { id, freshness }, stream.closed()).await?;
    let mut sender = Sender { id, key_prefix: &request.key_prefix, stream, recorded_as: None };
    let (mut sent, mut sent_at) = (sender.send(sim, None).await?, Instant::now());
    loop {
        tokio::time::sleep(Duration::from_millis(request.interval_ms().max(1).into())).await;
        sim.unpaused(id).await;
        let (is_alive, status, offset) = sim.with(|world| {
            let process = &world.processes[id.0];
            (process.is_alive(), process.machine.status(), process.machine.table().offset())
        });
        if !is_alive || stream.is_closed() {
            return Err(reset());
        } else if status != Status::Serving {
            return Err(refuse(Refusal::NotServing(status)));
        } else if offset > sent.offset() {
            (sent, sent_at) = (sender.send(sim, Some(&sent)).await?, Instant::now());
        } else if sent_at.elapsed() >= HEARTBEAT {
            stream.send(Ok(message_of(EncodedPage::heartbeat(sent.offset()).frame))).await.map_err(|_| reset())?;
            sent_at = Instant::now();
        }
    }
}

/// Sends one stream's updates. It records them for the checker too, since only here is their era known.
struct Sender<'a> {
    id: ProcessId,
    key_prefix: &'a str,
    stream: &'a Stream,
    /// The era of the last update, and this stream's number as a watcher there.
    recorded_as: Option<(usize, u32)>,
}

impl Sender<'_> {
    /// Sends the update from `earlier` to the present, and returns the view of that.
    async fn send(&mut self, sim: &Sim, earlier: Option<&View>) -> Result<View, Failure> {
        let (view, pages) = sim.with(|world| {
            let view = world.processes[self.id.0].machine.view();
            let pages = self.pages(&view, earlier);
            self.record(world, &view, &pages);
            (view, pages)
        });
        for page in pages {
            self.stream.send(Ok(page)).await.map_err(|_| reset())?;
        }
        Ok(view)
    }

    fn pages(&self, view: &View, earlier: Option<&View>) -> Vec<Bytes> {
        let page = |from| view.page(earlier, self.key_prefix, from);
        std::iter::successors(Some(page(0)), |last| last.next.map(page)).map(|page| message_of(page.frame)).collect()
    }

    fn record(&mut self, world: &mut World, view: &View, pages: &[Bytes]) {
        let (replica, era) = (world.processes[self.id.0].replica, world.processes[self.id.0].era);
        // In each era the checker's copy begins with a whole update.
        let (watcher, messages) = match self.recorded_as {
            Some((known, watcher)) if known == era => (watcher, pages.concat()),
            _ => {
                world.streams += 1;
                (world.streams, self.pages(view, None).concat())
            }
        };
        self.recorded_as = Some((era, watcher));
        // Protobuf merges messages that follow one another.
        let Page { offset, whole, keys, values, texts, removed, .. } = Message::decode(&messages[..]).expect("pages");
        let (replica, shard) = (replica_name(replica), world.setup.shard_of(replica));
        let (watcher, key_prefix) = (Some(watcher), self.key_prefix.to_owned());
        let delivery = Delivery {
            watcher,
            replica,
            key_prefix,
            offset,
            whole,
            keys,
            values,
            texts,
            removed,
            ..Delivery::default()
        };
        world.eras[era].deliveries[shard.index()].push(delivery);
    }
}
