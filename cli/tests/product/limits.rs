//! Clients that do not read, do not finish or do not speak cost a replica only so much, and others are still served.

use std::{io::Read, net::TcpStream};

use bytes::Bytes;
use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use h2::{
    SendStream,
    client::{ResponseFuture, SendRequest},
};
use kafkatable::{
    Client, Method, Op, VALUE_MAX_BYTES, Xid,
    client::Code,
    grpc,
    wire::{ClientXid, LookupRequest, WatchRequest, kafka_table_live_client::KafkaTableLiveClient},
};
use tokio::time::timeout;

use crate::support::{BINARY, KEY, PATIENCE, Process, Replica, Table, block_on, eventually, wait_until};

const METRICS: &str = "--metrics 127.0.0.1:0";
const DEBUG: &str = "/kafkaTable.KafkaTableDebug/debug";
const DESCRIBE: &str = "/kafkaTable.KafkaTableInfo/describe";
const REFLECTION: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
/// Far above what the limits allow one connection, and far below what these tests ask for.
const MEMORY_MAX_MIB: u64 = 300;

/// An HTTP/2 client that gets the headers of responses, and lets no message through.
struct Unreading(SendRequest<Bytes>);

impl Unreading {
    fn connect(replica: &Replica) -> Self {
        block_on(async {
            let stream = tokio::net::TcpStream::connect(&replica.address).await.unwrap();
            let mut settings = h2::client::Builder::new();
            let (sender, connection) = settings.initial_window_size(0).handshake(stream).await.unwrap();
            tokio::spawn(connection);
            Self(sender)
        })
    }

    /// Sends `bytes`, and ends the request with them if it `is_whole`.
    fn send(&self, path: &str, bytes: Bytes, is_whole: bool) -> (ResponseFuture, SendStream<Bytes>) {
        let request = http::Request::post(format!("http://replica{path}")).header("content-type", "application/grpc");
        let (response, mut stream) = self.0.clone().send_request(request.body(()).unwrap(), false).unwrap();
        stream.send_data(bytes, is_whole).unwrap();
        (response, stream)
    }

    fn call(&self, path: &str, message: &impl prost::Message) -> ResponseFuture {
        self.send(path, grpc::frame_of(message), true).0
    }
}

fn in_time<T>(future: impl Future<Output = T>) -> T {
    block_on(async { timeout(PATIENCE, future).await }).unwrap()
}

/// The status of a call that has failed before any message.
fn failure<T>(response: &http::Response<T>) -> Option<Code> {
    response.headers().get(&grpc::STATUS).map(|code| Code::from_bytes(code.as_bytes()))
}

/// The first `sent` bytes of a message of `length`.
fn start_of_message(length: usize, sent: usize) -> Bytes {
    grpc::frame(length, |out| out.resize(sent, b'x'))
}

#[track_caller]
fn assert_hit(replica: &Replica, limit: &str) {
    wait_until(limit, || replica.metric(&format!("limit_hits_total{{limit=\"{limit}\"}}")) > 0.0);
    wait_until("the log line", || replica.process.output().contains(&format!("limit={limit} ")));
}

#[track_caller]
fn assert_small(replica: &Replica) {
    let peak = replica.process.peak_memory_mib();
    assert!(peak < MEMORY_MAX_MIB, "{peak} MiB");
}

fn metrics_address(replica: &mut Replica) -> String {
    replica.process.await_log("metrics are at http://").trim_end_matches("/metrics").to_owned()
}

#[test]
fn lookups_are_refused_on_a_connection_that_reads_no_answers() {
    let table = Table::new().of_strings().with_every(1_000_000);
    let (replica, value) = (table.replica_with("r1", METRICS), "x".repeat(VALUE_MAX_BYTES));
    replica.set(KEY, &value);
    let client = Unreading::connect(&replica);
    let lookup = |number| {
        let xid = Some(ClientXid { clientid: format!("c{number}"), counter: 1 });
        client.call(Method::Lookup.path(), &LookupRequest { key: KEY.to_owned(), xid })
    };
    let responses: Vec<_> = in_time(join_all((0..1500).map(lookup))).into_iter().map(Result::unwrap).collect();
    assert_small(&replica);
    assert!(responses.iter().any(|response| failure(response) == Some(Code::ResourceExhausted)));
    assert_eq!(replica.lookup(KEY), Some(value));
    assert_hit(&replica, "payload");
    assert!(replica.process.output().stderr.matches("limit=payload").count() < 10);

    drop(responses);
    wait_until("the connection to have room again", || failure(&in_time(lookup(0)).unwrap()).is_none());
}

#[test]
fn sets_are_refused_on_a_connection_that_finishes_none() {
    let table = Table::new().of_strings();
    let replica = table.replica("r1");
    let (client, start) = (Unreading::connect(&replica), start_of_message(VALUE_MAX_BYTES, 20_000));
    let (responses, _streams): (FuturesUnordered<_>, Vec<_>) =
        (0..300).map(|_| client.send(Method::Set.path(), start.clone(), false)).unzip();
    // The share of 64 MiB is enough for 128 of them.
    let refused: Vec<_> = in_time(responses.take(300 - 128).collect());
    assert!(refused.iter().all(|response| failure(response.as_ref().unwrap()) == Some(Code::ResourceExhausted)));
    replica.set(KEY, &"x".repeat(VALUE_MAX_BYTES));
}

#[test]
fn connections_are_closed_when_together_they_hold_too_much() {
    let table = Table::new().of_strings();
    let (replica, start) = (table.replica_with("r1", METRICS), start_of_message(1_000_000, 100));
    let hold = |_| Unreading::connect(&replica).send(Method::Set.path(), start.clone(), false);
    let (mut responses, _streams): (FuturesUnordered<_>, Vec<_>) = (0..450).map(hold).unzip();
    assert!(in_time(responses.next()).unwrap().is_err());
    assert_hit(&replica, "memory");
    replica.set(KEY, &"x".repeat(100_000));
}

#[test]
fn calls_without_any_body_count_as_memory_too() {
    let table = Table::new();
    let replica = table.replica_with("r1", METRICS);
    let flood = |_| {
        let client = Unreading::connect(&replica);
        let request = || http::Request::post(format!("http://replica{}", Method::Get.path())).body(()).unwrap();
        (0..70_000).map_while(|_| client.0.clone().send_request(request(), false).ok()).collect::<Vec<_>>()
    };
    let _open: Vec<_> = (0..3).map(flood).collect();
    assert_hit(&replica, "memory");
    assert_eq!(replica.inc(KEY, 1).count(), Some(1));
}

#[test]
fn unread_debug_calls_hold_one_copy_of_the_table() {
    let table = Table::new().with_every(1_000_000);
    let replica = table.replica("r1");
    let keys = table.make_large();
    replica.state_at(keys as i64);
    let client = Unreading::connect(&replica);
    let mut unread: FuturesUnordered<_> = (0..300).map(|_| client.call(DEBUG, &())).collect();
    let _first = in_time(unread.next()).unwrap().unwrap();
    in_time(client.call(DESCRIBE, &())).unwrap();
    // The calls are served in order, so without a limit all the others would be encoded before these.
    (0..20).for_each(|_| assert_eq!(replica.state_at(0).table.len(), keys));
    assert_small(&replica);
}

#[test]
fn unread_health_and_reflection_calls_are_refused_in_the_end() {
    let table = Table::new();
    let replica = table.replica("r1");
    for (path, is_whole) in [("/grpc.health.v1.Health/Watch", true), (REFLECTION, false)] {
        let client = Unreading::connect(&replica);
        let (responses, _streams): (Vec<_>, Vec<_>) =
            (0..5000).map(|_| client.send(path, grpc::frame_of(&()), is_whole)).unzip();
        let mut responses = in_time(join_all(responses)).into_iter().flatten();
        assert!(responses.any(|response| failure(&response) == Some(Code::ResourceExhausted)), "{path}");
        assert!(replica.is_healthy());
    }
}

#[test]
fn unread_watches_with_pages_of_their_own_are_ended() {
    let table = Table::new().of_strings().with_every(1_000_000);
    let (replica, key) = (table.replica_with("r1", METRICS), "k".repeat(1000));
    replica.set(&key, &"x".repeat(VALUE_MAX_BYTES));
    let client = Unreading::connect(&replica);
    let watch = |length| {
        let request = WatchRequest { key_prefix: key[..length].to_owned(), ..Default::default() };
        client.call("/kafkaTable.KafkaTableLive/watch", &request)
    };
    let _unread = in_time(join_all((0..key.len()).map(watch)));
    assert_small(&replica);
    assert_hit(&replica, "payload");
}

#[test]
fn watchers_cannot_keep_many_old_states_alive() {
    let table = Table::new().of_strings().with_every(1_000_000);
    let (replica, value) = (table.replica_with("r1", METRICS), "x".repeat(VALUE_MAX_BYTES));
    let mut live = KafkaTableLiveClient::new(block_on(replica.channel()));
    let request = WatchRequest { key_prefix: "none".to_owned(), interval_ms: Some(u32::MAX), min_offset: None };
    // Each watcher's state has 16 MiB of strings, all of which are then replaced.
    let mut watchers: Vec<_> = (0..11)
        .map(|_| {
            (0..32).for_each(|key| _ = replica.set(&key.to_string(), &value));
            let mut pages = in_time(live.watch(request.clone())).unwrap().into_inner();
            in_time(pages.message()).unwrap();
            pages
        })
        .collect();
    let ended = eventually("the oldest watch to end", || in_time(watchers[0].message()).err());
    assert_eq!(ended.code(), Code::Unavailable);
    assert_hit(&replica, "old_views");
    assert!(in_time(watchers[10].message()).unwrap().is_some());
}

#[test]
fn silent_connections_leave_descriptors_for_kafka_and_for_real_clients() {
    let mut table = Table::embedded();
    let script = format!("ulimit -n 256 && exec \"$0\" replica {} r1 0 1000 {} {METRICS}", table.kafka, table.prefix());
    let mut replica = Replica::serving("r1", Process::spawn(table.sandbox.command("sh").args(["-c", &script, BINARY])));
    replica.inc(KEY, 1);
    let addresses = [replica.address.clone(), metrics_address(&mut replica)];
    let _silent: Vec<_> = addresses.iter().cycle().take(500).map(|to| TcpStream::connect(to).unwrap()).collect();
    let mut newcomer = Client::new([&replica.address]).unwrap();
    assert_eq!(eventually("a new client to be served", || block_on(newcomer.get(KEY)).ok()), 1);
    assert_hit(&replica, "connections");
    assert!(replica.process.descriptors() < 240, "{}", replica.process.descriptors());

    table.broker = None;
    table.restart_broker();
    assert_eq!(replica.call(Xid::fresh().request(KEY, Op::Inc(1))).count(), Some(2));
}

/// Waits until the other side closes it.
#[track_caller]
pub fn assert_gets_closed(mut stream: TcpStream) {
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
#[ignore = "waits half a minute for the time limits"]
fn handshakes_requests_and_unread_responses_have_time_limits() {
    let table = Table::new().with_every(1_000_000);
    let mut replica = table.replica_with("r1", METRICS);
    replica.state_at(table.make_large() as i64);
    let silent = [replica.address.clone(), metrics_address(&mut replica)].map(|to| TcpStream::connect(to).unwrap());
    let client = Unreading::connect(&replica);
    let unfinished = [Method::Inc.path(), "/kafkaTable.KafkaTableLive/watch", DESCRIBE]
        .map(|path| client.send(path, start_of_message(100, 50), false));
    let _unread = [DEBUG, "/kafkaTable.KafkaTableLive/scan"].map(|path| client.call(path, &()));

    silent.into_iter().for_each(assert_gets_closed);
    for (response, _stream) in unfinished {
        assert_eq!(failure(&in_time(response).unwrap()), Some(Code::DeadlineExceeded));
    }
    wait_until("both unread calls to end", || replica.metric("limit_hits_total{limit=\"response_time\"}") == 2.0);
    ["handshake_time", "request_time", "response_time"].into_iter().for_each(|limit| assert_hit(&replica, limit));
}
