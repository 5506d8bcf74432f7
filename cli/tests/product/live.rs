//! `watch` and `scan`.

use std::{
    collections::{BTreeMap, HashSet},
    thread,
    time::Duration,
};

use kafkatable::{
    Client, Kind, Request, Shard,
    client::{Code, Error, Options},
    live::{Mirror, Update, Watch, scan_once},
    wire::{WatchRequest, kafka_table_live_client::KafkaTableLiveClient},
};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tonic::transport::{Channel, Server, server::TcpIncoming};

use crate::support::{KEY, PATIENCE, Port, Replica, Sandbox, Table, block_on, eventually, inc_record, wait_until};

const METRICS: &str = "--metrics 127.0.0.1:0";

fn watch(replicas: &[&Replica], key_prefix: &str, interval_ms: u64) -> Watch {
    let connections = replicas.iter().map(|replica| replica.connection.clone()).collect();
    Watch::of_shard(connections, Shard::WHOLE, key_prefix, Duration::from_millis(interval_ms))
}

fn try_next(watch: &mut Watch) -> Result<Update, Error> {
    block_on(async { tokio::time::timeout(PATIENCE, watch.next()).await }).unwrap()
}

fn next(watch: &mut Watch) -> Update {
    try_next(watch).unwrap()
}

/// The first update that is at or past `offset`.
fn next_at(watch: &mut Watch, offset: i64) -> Update {
    eventually("an update", || Some(next(watch)).filter(|update| update.offset >= offset))
}

fn update(offset: i64, whole: bool, values: &[(&str, i32)]) -> Update {
    let values = values.iter().map(|&(key, value)| (key.to_owned(), value)).collect();
    Update { shard: Shard::WHOLE, offset, whole, values, removed: Vec::new() }
}

fn scan(replica: &Replica) -> Update {
    eventually("a scan", || block_on(scan_once(&replica.connection, "", PATIENCE)).ok())
}

#[test]
fn a_watcher_gets_the_whole_state_and_then_the_changes_under_its_prefix() {
    for interval_ms in [0, 100] {
        let table = Table::new();
        let replica = table.replica("r1");
        ["fruit/a", "fruit/b", "nuts"].into_iter().for_each(|key| _ = replica.inc(key, 1));
        let mut watch = watch(&[&replica], "fruit/", interval_ms);
        assert_eq!(next(&mut watch), update(2, true, &[("fruit/a", 1), ("fruit/b", 1)]));
        replica.inc("fruit/b", 4);
        assert_eq!(next_at(&mut watch, 3), update(3, false, &[("fruit/b", 5)]));
        replica.inc("nuts", 1);
        assert_eq!(next_at(&mut watch, 4), update(4, false, &[]));
    }
}

#[test]
fn a_quiet_table_sends_heartbeats_and_watchers_write_nothing() {
    let table = Table::new();
    let replica = table.replica_with("r1", METRICS);
    let mut watch = watch(&[&replica], "", 0);
    assert_eq!([next(&mut watch), next(&mut watch)], [update(-1, true, &[]), update(-1, false, &[])]);
    assert_eq!(table.span(Topic::Operations).end, 0);
    assert_eq!(replica.metric("watchers"), 1.0);
    drop(watch);
    wait_until("the watcher's place to be free", || replica.metric("watchers") == 0.0);
}

#[test]
fn a_watcher_leaves_a_dead_a_silent_and_a_stopping_replica_and_never_goes_back() {
    let table = Table::new();
    let mut replicas = ["r1", "r2", "r3", "r4"].map(|name| table.replica(name));
    let (mut watch, mut mirror) = (watch(&replicas.each_ref(), "", 10), Mirror::default());
    mirror.apply(next(&mut watch)).unwrap();
    for (round, signal) in (1..).zip([Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGTERM]) {
        let left = watch.replica();
        replicas[left].process.signal(signal);
        table.append_incs(100);
        wait_until("the next replica", || {
            mirror.apply(next(&mut watch)).unwrap();
            watch.replica() != left && mirror.view().get(KEY) == Ok(100 * round)
        });
        if signal == Signal::SIGTERM {
            replicas[left].process.finish().exits(0);
        }
    }
}

#[test]
fn a_replica_that_jumped_to_a_snapshot_sends_the_whole_state_again() {
    let table = Table::new();
    let (running, paused) = (table.replica("r1"), table.replica("r2"));
    let mut watch = watch(&[&paused], "", 0);
    next(&mut watch);
    paused.process.pause();
    let newest = table.count_with_snapshots(&running, 5)[4];
    table.kafkatable("topics trim --yes").exits(0).says("trimmed");
    paused.process.resume();
    let jumped = next_at(&mut watch, newest);
    assert_eq!(jumped, update(jumped.offset, true, &[(KEY, 5)]));
    paused.assert_logged("looking for a snapshot");
}

#[test]
fn a_replica_sends_nothing_older_than_was_asked_for() {
    let table = Table::new();
    let replica = table.replica("r1");
    let request = WatchRequest { min_offset: Some(2), interval_ms: Some(0), ..Default::default() };
    let mut pages =
        block_on(async { KafkaTableLiveClient::new(replica.channel().await).watch(request).await }).unwrap();
    (0..3).for_each(|_| _ = replica.inc(KEY, 1));
    let page = block_on(pages.get_mut().message()).unwrap().unwrap();
    assert_eq!((page.offset, page.whole, page.last, page.values), (2, true, true, vec![3]));
}

#[test]
fn a_watcher_is_told_that_its_table_was_restored_and_starts_over() {
    let (table, port) = (Table::new().with_every(1000), Port::reserve());
    let replica = table.replica_at("r1", &port);
    replica.inc(KEY, 5);
    table.kafkatable("export -o backup").exits(0);
    table.append_incs(100);
    let (mut watch, mut mirror) = (watch(&[&replica], "", 0), Mirror::default());
    let command = table.sandbox.spawn(&format!("watch --format json --replicas {}", replica.address));
    wait_until("the state before", || {
        mirror.apply(next(&mut watch)).unwrap();
        mirror.view().get(KEY) == Ok(105)
    });
    wait_until("the command to print it", || command.output().contains(r#""apples":105"#));

    drop(replica);
    table.kafkatable("topics delete --yes").exits(0);
    table.restore_into(&table, "backup", "").exits(0);
    let replica = table.replica_at("r1", &port);
    replica.inc(KEY, 1);
    let shard = eventually("the error", || match try_next(&mut watch) {
        Err(Error::Rewound { shard, offset: 100 }) => Some(shard),
        _ => None,
    });
    mirror.forget(shard);
    mirror.apply(next(&mut watch)).unwrap();
    assert_eq!(mirror.view().get(KEY), Ok(6));
    wait_until("the command to follow", || command.output().contains(r#""whole":true,"values":{"apples":6}"#));
    command.output().says("warning: the log now ends before offset 100");
}

#[test]
fn a_watcher_is_told_when_its_replica_keeps_refusing_and_goes_on_afterwards() {
    let mut table = Table::embedded();
    let replica = table.replica("r1");
    replica.inc(KEY, 3);
    let options = Options { deadline: Duration::from_secs(1), ..Options::default() };
    let mut watch = Client::with_options([&replica.address], options).unwrap().watch("", Duration::ZERO);
    let arguments = format!("watch --format json --timeout 2s --replicas {}", replica.address);
    let command = table.sandbox.spawn(&arguments);
    eventually("the first update", || try_next(&mut watch).ok());
    wait_until("the command to begin", || command.output().contains(KEY));

    table.broker = None;
    let error = eventually("an error", || try_next(&mut watch).err());
    assert!(matches!(&error, Error::WatchRefused { failure, .. } if failure.code == Code::Unavailable), "{error}");
    wait_until("the warning", || command.output().contains("keeps refusing the watch"));
    table.sandbox.kafkatable(&arguments).refuses("keeps refusing the watch");

    table.restart_broker();
    replica.inc(KEY, 1);
    wait_until("the new value", || try_next(&mut watch).is_ok_and(|update| update.values == [(KEY.to_owned(), 4)]));
    wait_until("the command to go on", || command.output().contains(r#""apples":4"#));
}

#[test]
fn watch_warns_while_no_replica_is_there() {
    let (table, port) = (Table::new(), Port::reserve());
    let replica = table.replica_at("r1", &port);
    let command = table.sandbox.spawn(&format!("watch --timeout 4s --replicas {}", replica.address));
    wait_until("the command to begin", || command.output().contains("0 keys"));
    drop(replica);
    wait_until("the warning", || command.output().contains("warning: no replica is sending updates"));
    let _replica = table.replica_at("r1", &port);
    wait_until("the note", || command.output().contains("updates are coming again"));
}

#[test]
fn watches_that_nobody_reads_do_not_hold_up_their_client() {
    let table = Table::new().of_strings().with_every(1000);
    let (replica, value) = (table.replica("r1"), "x".repeat(500_000));
    let mut client = Client::new([&replica.address]).unwrap();
    let mut unread = [(); 3].map(|()| client.watch_as::<String>("", Duration::ZERO));
    unread.iter_mut().for_each(|watch| _ = block_on(watch.next()).unwrap());
    for _ in 0..30 {
        block_on(client.set(KEY, &value)).unwrap();
    }
}

#[test]
fn a_stalled_watcher_gets_fewer_updates_and_the_final_value() {
    const INCS: i32 = 100;
    let table = Table::new().with_every(1000);
    let (replica, key) = (table.replica("r1"), "k".repeat(60_000));
    let mut pages = block_on(async {
        let endpoint = Channel::from_shared(format!("http://{}", replica.address)).unwrap();
        let channel = endpoint.initial_stream_window_size(65_535).connect().await.unwrap();
        KafkaTableLiveClient::new(channel).watch(WatchRequest { interval_ms: Some(0), ..Default::default() }).await
    })
    .unwrap();
    (0..INCS).for_each(|_| _ = replica.inc(&key, 1));
    let mut values = Vec::new();
    wait_until("the final value", || {
        values.extend(block_on(pages.get_mut().message()).unwrap().unwrap().values);
        values.last() == Some(&INCS)
    });
    assert!(values.len() < 10, "{values:?}");
}

#[test]
fn watchers_past_the_limit_are_refused() {
    let table = Table::new();
    let replica = table.replica("r1");
    block_on(async {
        let (mut client, mut open) = (KafkaTableLiveClient::new(replica.channel().await), Vec::new());
        for _ in 0..1024 {
            open.push(client.watch(WatchRequest::default()).await.unwrap());
        }
        assert_eq!(client.watch(WatchRequest::default()).await.unwrap_err().code(), Code::ResourceExhausted);
    });
    assert_eq!(replica.inc(KEY, 1).count(), Some(1));
}

#[test]
fn a_scan_under_writes_is_of_one_offset_and_has_what_another_replica_acknowledged() {
    let table = Table::new().with_every(1_000_000);
    let (writer, reader) = (table.replica("r1"), table.replica("r2"));
    table.make_large();
    thread::scope(|scope| {
        let load = scope.spawn(|| {
            table.append(Topic::Operations, (0..100_000).map(|number| inc_record(&(number % 9000).to_string(), 1)));
        });
        for round in 1.. {
            let is_last = load.is_finished();
            let acknowledged = writer.inc(KEY, 1).offset.unwrap();
            let Update { offset, values, .. } = scan(&reader);
            let values = BTreeMap::from_iter(values);
            assert!(offset >= acknowledged && values[KEY] == round);
            // Each record adds 1, except for a retry's second copy and a barrier.
            let records = table.records(Topic::Operations);
            let is_inc = |record: &&Vec<u8>| !Request::from_record(Kind::Counters, record).unwrap().op.is_read();
            let distinct: HashSet<_> = records[..=offset as usize].iter().filter(is_inc).collect();
            assert_eq!(values.values().sum::<i32>() as usize, distinct.len());
            if is_last {
                break;
            }
        }
    });
}

#[test]
fn without_kafka_only_a_stale_scan_is_served() {
    let mut table = Table::embedded();
    let replica = table.replica("r1");
    replica.inc(KEY, 3);
    let mut pages =
        block_on(async { KafkaTableLiveClient::new(replica.channel().await).watch(WatchRequest::default()).await })
            .unwrap();
    table.broker = None;
    assert_eq!(block_on(scan_once::<i32>(&replica.connection, "", PATIENCE)).unwrap_err().code, Code::Unavailable);
    assert_eq!(eventually("the watch to end", || block_on(pages.get_mut().message()).err()).code(), Code::Unavailable);
    table
        .sandbox
        .kafkatable(&format!("scan --allow-stale --replicas {}", replica.address))
        .exits(0)
        .says("\"apples\" 3");
}

#[test]
fn a_scan_fails_over_and_prints_keys_as_text() {
    let table = Table::new();
    let (nobody, replica) = (Port::reserve(), table.replica("r1"));
    let hostile = "=a,\"b\"\n\x1b[2J\u{9b}";
    replica.inc(KEY, 3);
    replica.inc(hostile, 4);
    let replicas = [nobody.address.to_string(), replica.address.clone()];
    assert_eq!(block_on(Client::new(&replicas).unwrap().scan("app")).unwrap(), update(2, true, &[(KEY, 3)]));

    // Each scan is as of its own barrier.
    let print = |flags| {
        let printed = table.sandbox.kafkatable(&format!("scan {flags} --replicas {}", replicas.join(","))).exits(0);
        assert!(!printed.stdout.contains(['\x1b', '\u{9b}']), "{printed}");
        printed.stdout
    };
    assert_eq!(print("--key-prefix app"), "offset 3: 1 key\n  \"apples\" 3\n");
    assert_eq!(print("").lines().count(), 3);
    assert_eq!(print("--format csv"), "key,value,offset\napples,3,5\n\"'=a,\"\"b\"\"\\n\\u{1b}[2J\\u{9b}\",4,5\n");
    let printed: Value = serde_json::from_str(&print("--format json")).unwrap();
    assert_eq!(printed, json!({"offset": 6, "values": {KEY: 3, hostile: 4}}));
}

#[test]
fn watch_prints_a_line_of_json_per_update_until_it_is_stopped() {
    let table = Table::new();
    let replica = table.replica("r1");
    replica.inc(KEY, 3);
    let mut watcher = table.sandbox.spawn(&format!("watch --format json --replicas {}", replica.address));
    wait_until("the whole state", || watcher.output().stdout.lines().count() == 1);
    replica.inc("pears", 2);
    wait_until("the change", || watcher.output().stdout.lines().count() == 2);
    watcher.signal(Signal::SIGINT);
    let printed = watcher.finish().exits(0).stdout;
    let lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let whole = json!({"offset": 0, "whole": true, "values": {KEY: 3}});
    assert_eq!(lines, [whole, json!({"offset": 1, "whole": false, "values": {"pears": 2}})]);
}

#[test]
fn watch_and_scan_give_up_when_no_replica_is_there() {
    let (sandbox, nobody) = (Sandbox::new(), Port::reserve());
    for command in ["watch", "scan"] {
        let arguments = format!("{command} --timeout 200ms --replicas {}", nobody.address);
        sandbox.kafkatable(&arguments).refuses("no replica could be reached");
    }
}

#[test]
fn watch_and_scan_fail_at_once_on_a_server_without_live_reads() {
    let (address, server) = block_on(async {
        let incoming = TcpIncoming::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let (address, (_, health)) = (incoming.local_addr().unwrap(), tonic_health::server::health_reporter());
        (address, tokio::spawn(Server::builder().add_service(health).serve_with_incoming(incoming)))
    });
    for command in ["watch", "scan"] {
        let output = Sandbox::new().kafkatable(&format!("{command} --timeout 1h --replicas {address}"));
        output.says("Unimplemented").refuses(&format!("{address} rejected the request"));
    }
    server.abort();
}
