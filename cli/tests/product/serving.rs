use std::{thread, time::Duration};

use kafkatable::{
    Client, Kind, NAME_MAX_BYTES, Op, Outcome, Request, Shard, Xid,
    client::{Code, Options},
    wire::{ClientXid, ExitRequest, ExitResponse, GetRequest, GetResponse, IncRequest, IncResponse},
};
use kafkatable_log::{Topic, Topics};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tonic_reflection::pb::v1::{
    ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
    server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
};

use crate::support::{KEY, Output, PATIENCE, Port, Replica, Table, block_on, eventually, inc_record, wait_until};

const METRICS: &str = "--metrics 127.0.0.1:0";

#[track_caller]
fn ask(table: &Table, replica: &Replica, arguments: &str) -> Output {
    table.sandbox.kafkatable(&format!("{arguments} --replicas {}", replica.address))
}

#[test]
fn an_inc_on_one_replica_shows_in_get_and_debug_on_another() {
    let table = Table::new();
    let [first, second] = ["r1", "r2"].map(|name| table.replica(name));
    ask(&table, &first, "inc apples 5 --xid till:1").exits(0).says("applied: \"apples\" is 5");
    ask(&table, &second, "inc apples -2 --xid till:2").exits(0).says("is 3");
    assert_eq!(ask(&table, &first, "get apples").exits(0).stdout, "3\n");
    assert_eq!(ask(&table, &second, "get pears").exits(0).stdout, "0\n");

    let state: Value = serde_json::from_str(&ask(&table, &second, "debug --format json").exits(0).stdout).unwrap();
    assert_eq!((&state["replicaId"], &state["table"]), (&json!("r2"), &json!({"apples": 3})));
    assert_eq!(state["clientCounters"]["till"], 2);
    ask(&table, &second, "debug").exits(0).says("\"apples\" 3");
}

#[test]
fn exit_is_answered_and_ends_the_replica() {
    let table = Table::new();
    let mut replica = table.replica("r1");
    let _: ExitResponse = replica.unary("/kafkaTable.KafkaTableDebug/exit", ExitRequest {}).unwrap();
    replica.process.finish().exits(0);
}

#[test]
fn a_refused_inc_exits_with_1_and_changes_nothing() {
    let table = Table::new();
    let replica = table.replica("r1");
    ask(&table, &replica, "inc pears -1").exits(1).says("below zero");
    ask(&table, &replica, "inc apples 2147483647").exits(0);
    ask(&table, &replica, "inc apples 1").exits(1).says("overflow");
    assert_eq!(Vec::from_iter(replica.state_at(3).table), [(KEY.to_owned(), i32::MAX)]);
}

#[test]
fn a_retry_gets_its_first_answer_from_another_replica_and_after_a_restart() {
    let table = Table::new();
    let [first, second] = ["r1", "r2"].map(|name| table.replica(name));
    let requests = [("a", -1), ("b", 5)].map(|(client, n)| Request { client, counter: 1, key: KEY, op: Op::Inc(n) });
    let answers = requests.map(|request| first.call(request));
    assert_eq!(answers.each_ref().map(|answer| answer.outcome), [Outcome::BelowZero, Outcome::Applied]);
    first.inc(KEY, 10);
    assert_eq!(requests.map(|request| second.call(request)), answers);

    table.await_snapshot(&first);
    drop((first, second));
    let restarted = table.replica("r1");
    restarted.assert_logged("starting from the snapshot");
    assert_eq!(requests.map(|request| restarted.call(request)), answers);
    assert_eq!(restarted.get(KEY), 15);
}

#[test]
fn an_older_counter_and_a_reused_xid_are_stale() {
    let table = Table::new();
    let replica = table.replica("r1");
    ask(&table, &replica, "inc apples 1 --xid till:5").exits(0);
    ask(&table, &replica, "inc apples 1 --xid till:4").exits(1).says("stale");
    ask(&table, &replica, "inc apples 2 --xid till:5").exits(1).says("stale");
    assert_eq!(table.span(Topic::Operations), 0..1, "known duplicates are not written");
    assert_eq!(replica.get(KEY), 1);
}

#[test]
fn a_call_without_a_client_id_or_with_an_overlong_name_is_invalid() {
    let table = Table::new();
    let replica = table.replica("r1");
    let long = "x".repeat(NAME_MAX_BYTES + 1);
    let xid = |client: &str| Some(ClientXid { clientid: client.to_owned(), counter: 1 });
    for (key, xid) in [(KEY, None), (KEY, xid("")), (KEY, xid(&long)), (&long, xid("till"))] {
        let inc = IncRequest { key: key.to_owned(), inc_value: 1, xid: xid.clone() };
        let inc = replica.unary::<_, IncResponse>("/kafkaTable.KafkaTable/inc", inc);
        let get = replica.unary::<_, GetResponse>("/kafkaTable.KafkaTable/get", GetRequest { key: key.into(), xid });
        assert_eq!([inc.unwrap_err().code(), get.unwrap_err().code()], [Code::InvalidArgument; 2]);
    }
    ask(&table, &replica, &format!("inc {long} 1")).refuses("64 KiB");
    assert!(table.span(Topic::Operations).is_empty());
    assert_eq!(replica.inc(&long[1..], 1).outcome, Outcome::Applied);
}

#[test]
fn a_record_that_would_be_an_invalid_call_is_applied() {
    let table = Table::new();
    let replica = table.replica("r1");
    let long = "x".repeat(NAME_MAX_BYTES + 1);
    let without_xid = b"\x0a\x05\x0a\x01k\x10\x07".to_vec();
    table.append(Topic::Operations, [without_xid, inc_record(&long, 3)]);
    let state = replica.state_at(2);
    assert_eq!((state.table["k"], state.table[&long], state.client_counters[""]), (7, 3, 0));
}

#[test]
fn an_unknown_outcome_prints_a_command_that_retries_exactly_once() {
    let table = Table::embedded();
    let (broker, replica) = (table.broker.as_ref().unwrap(), table.replica("r1"));
    broker.pause();
    // On a busy machine the time can be up before the inc is sent.
    let sent = eventually("an inc that is sent", || {
        let output = ask(&table, &replica, "inc \"it's mine\" 5 --timeout 1s");
        (!output.contains("no replica could be reached")).then_some(output)
    });
    let advice = sent.exits(3).says("unknown").stdout;
    broker.resume();
    assert_eq!(replica.get("pears"), 0);
    let retry = advice.lines().last().unwrap().trim().strip_prefix("kafkatable ").unwrap();
    for _ in 0..2 {
        table.sandbox.kafkatable(retry).exits(0).says("is 5");
    }
    assert_eq!(replica.get("it's mine"), 5);
}

#[test]
fn the_client_fails_over_past_a_dead_replica_and_a_silent_one() {
    let (table, dead) = (Table::new(), Port::reserve());
    let [silent, live] = ["r1", "r2"].map(|name| table.replica(name));
    silent.process.pause();
    let replicas = format!("{},{},{}", dead.address, silent.address, live.address);
    table.sandbox.kafkatable(&format!("inc apples 5 --timeout 60s --replicas {replicas}")).exits(0).says("is 5");
    silent.process.resume();
    assert_eq!(silent.get(KEY), 5);
}

#[test]
fn an_inc_for_a_replica_that_is_silent_from_the_start_is_never_sent() {
    let table = Table::new();
    let replica = table.replica("r1");
    replica.process.pause();
    ask(&table, &replica, "inc apples 5 --timeout 300ms").refuses("no replica could be reached");
    replica.process.resume();
    assert_eq!(replica.get(KEY), 0);
}

#[test]
fn a_client_with_time_for_one_attempt_leaves_a_replica_that_falls_silent() {
    let (table, later) = (Table::new(), Port::reserve());
    let first = table.replica("r1");
    let options = Options { attempt_timeout: PATIENCE, deadline: Duration::from_millis(500), tls: None };
    let mut client = Client::with_options([first.address.clone(), later.address.to_string()], options).unwrap();
    first.inc(KEY, 5);
    wait_until("the first replica's answer", || block_on(client.get(KEY)).is_ok());
    let _second = table.replica_at("r2", &later);
    first.process.pause();
    assert_eq!(eventually("the second replica's answer", || block_on(client.get(KEY)).ok()), 5);
}

#[test]
fn sigterm_lets_a_waiting_call_finish() {
    // A paused broker keeps the call waiting. If that lasts long enough to count as an outage, the try is void.
    let (answer, ended) = eventually("a try without an outage", || {
        let table = Table::embedded();
        let (broker, mut replica) = (table.broker.as_ref().unwrap(), table.replica_with("r1", METRICS));
        replica.inc(KEY, 1);
        broker.pause();
        let answer = thread::scope(|scope| {
            let call = scope.spawn(|| replica.attempt(Xid::fresh().request(KEY, Op::Inc(1))));
            wait_until("the call to wait", || call.is_finished() || replica.metric("waiting_calls") == 1.0);
            replica.process.signal(Signal::SIGTERM);
            wait_until("the drain to begin", || call.is_finished() || !replica.is_healthy());
            broker.resume();
            call.join().unwrap()
        });
        let ended = replica.process.finish();
        (!ended.contains("Kafka is away")).then_some((answer, ended))
    });
    ended.exits(0);
    assert_eq!(answer.unwrap().count(), Some(2));
}

#[test]
fn reflection_lists_the_services() {
    let table = Table::new();
    let replica = table.replica("r1");
    let message_request = Some(MessageRequest::ListServices(String::new()));
    let requests = futures_util::stream::iter([ServerReflectionRequest { host: String::new(), message_request }]);
    let response = block_on(async {
        let mut client = ServerReflectionClient::new(replica.channel().await);
        client.server_reflection_info(requests).await.unwrap().into_inner().message().await.unwrap().unwrap()
    });
    let Some(MessageResponse::ListServicesResponse(list)) = response.message_response else { panic!("no list") };
    for name in
        ["kafkaTable.KafkaTable", "kafkaTable.KafkaTableDebug", "kafkaTable.KafkaTableLive", "grpc.health.v1.Health"]
    {
        assert!(list.service.iter().any(|service| service.name == name), "{name} is not in {list:?}");
    }
}

#[test]
fn metrics_count_what_the_replica_did() {
    let table = Table::new();
    let replica = table.replica_with("r1", METRICS);
    let xid = Xid::fresh();
    (0..2).for_each(|_| _ = replica.call(xid.request(KEY, Op::Inc(1))));
    replica.inc(KEY, -2);
    for (name, value) in [
        ("serving", 1.0),
        ("keys", 1.0),
        ("clients", 2.0),
        ("applied_records_total", 1.0),
        ("duplicate_calls_total", 1.0),
        ("refused_below_zero_records_total", 1.0),
        ("inc_duration_seconds_count", 3.0),
    ] {
        assert_eq!(replica.metric(name), value, "{name}");
    }
    table.await_snapshot(&replica);
    wait_until("a snapshot to be counted", || replica.metric("snapshots_taken_total") >= 1.0);
    wait_until("the lag to be gone", || replica.metric("lag_records") == 0.0);
}

#[test]
fn a_replica_of_a_local_log_listens_on_loopback() {
    assert!(Table::embedded().replica("r1").address.starts_with("127.0.0.1:"));
}

#[test]
fn topics_with_plural_names_are_used_where_only_they_exist() {
    let mut table = Table::new();
    for name in ["operations", "snapshots", "snapshotsOrdering"] {
        table.create_topic(&format!("{}{name}", table.prefix()), &[]);
    }
    table.topics =
        Topics::new(table.prefix(), Kind::Counters, Shard::WHOLE, &table.cluster.topic_names().unwrap()).unwrap();
    let replica = table.replica("r1");
    table.count_with_snapshots(&replica, 1);
    assert_eq!(table.existing(), ["operations", "snapshotParts", "snapshots", "snapshotsOrdering"]);
    table.assert_audit_passes(&[&replica]);
}

#[test]
fn debug_includes_what_another_replica_has_just_answered() {
    let table = Table::new();
    let (writer, reader) = (table.replica("r1"), table.replica("r2"));
    for _ in 0..300 {
        let answered = writer.inc(KEY, 1).offset.unwrap();
        assert!(reader.state_at(0).operations_offset >= answered);
    }
}
