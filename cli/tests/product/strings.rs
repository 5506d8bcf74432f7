//! Tables of strings.

use std::os::unix::fs::PermissionsExt;

use kafkatable::{
    Client, Kind, Op, Outcome, Request, Shard, VALUE_MAX_BYTES, Xid,
    client::{Code, Error},
};
use kafkatable_log::Topic;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::{KEY, Output, Port, Replica, Sandbox, Table, block_on, wait_until};

fn served() -> (Table, Replica) {
    let table = Table::new().of_strings();
    let replica = table.replica("r1");
    (table, replica)
}

#[track_caller]
fn ask(table: &Table, replica: &Replica, arguments: &str) -> Output {
    table.sandbox.kafkatable(&format!("{arguments} --replicas {}", replica.address))
}

#[test]
fn a_string_is_stored_replaced_and_removed_and_an_empty_one_is_not_missing() {
    let (table, replica) = served();
    let ask = |arguments| ask(&table, &replica, arguments);
    assert_eq!(ask("lookup greeting").exits(1).says("\"greeting\" is missing").stdout, "");
    ask("set greeting 'good morning'").exits(0).says("stored: \"greeting\" is \"good morning\"");
    assert_eq!(ask("lookup greeting").exits(0).stdout, "good morning\n");
    ask("set greeting ''").exits(0);
    assert_eq!(ask("lookup greeting").exits(0).stdout, "\n");
    ask("remove greeting").exits(0).says("removed: \"greeting\"");
    ask("lookup greeting").exits(1);
    ask("remove greeting").exits(0).says("nothing to remove");

    let mut client = Client::new([&replica.address]).unwrap();
    block_on(async {
        client.set("", "").await.unwrap();
        assert_eq!(client.lookup("").await.unwrap().as_deref(), Some(""));
        assert_eq!([client.remove("").await.unwrap(), client.remove("").await.unwrap()], [true, false]);
        assert_eq!(client.lookup("").await.unwrap(), None);
    });
}

#[test]
fn a_retried_write_changes_nothing_at_another_replica_or_after_a_restart() {
    let (table, first) = served();
    let second = table.replica("r2");
    let requests = [("a", Op::Remove), ("b", Op::Set("old")), ("c", Op::Remove)];
    let requests = requests.map(|(client, op)| Request { client, counter: 1, key: KEY, op });
    let answers = requests.map(|request| first.call(request));
    assert_eq!(
        answers.each_ref().map(|answer| answer.outcome),
        [Outcome::NotFound, Outcome::Applied, Outcome::Applied]
    );
    first.set(KEY, "new");
    assert_eq!(requests.map(|request| second.call(request)), answers);
    assert_eq!(second.lookup(KEY).as_deref(), Some("new"));

    table.await_snapshot(&first);
    drop((first, second));
    let restarted = table.replica("r1");
    restarted.assert_logged("starting from the snapshot");
    assert_eq!(requests.map(|request| restarted.call(request)), answers);
    ask(&table, &restarted, "set apples other --xid b:1").exits(1).says("stale");
    assert_eq!(restarted.lookup(KEY).as_deref(), Some("new"));
}

#[test]
fn the_largest_values_come_back_exactly_from_a_snapshot_in_parts() {
    let (table, replica) = served();
    let value = |key: &str| format!("{key}\0é\r\n \n").repeat(VALUE_MAX_BYTES / 8);
    let keys = ["a", "b", "c"];
    for key in keys {
        assert_eq!(value(key).len(), 512 * 1024);
        table.sandbox.write("value", &value(key));
        ask(&table, &replica, &format!("set {key} --file value")).exits(0);
    }
    assert!(ask(&table, &replica, "lookup a").exits(0).stdout == value("a") + "\n");
    let offset = table.await_snapshot(&replica);
    assert!(table.snapshots(Topic::Parts).iter().any(|header| header.offset == offset));
    drop(replica);
    table.trim(Topic::Operations, offset);
    let restarted = table.replica("r1");
    for key in keys {
        assert!(restarted.lookup(key) == Some(value(key)), "{key}");
    }
}

#[test]
fn a_value_one_byte_over_the_limit_is_refused_with_the_limit() {
    let (table, replica) = served();
    let value = "x".repeat(VALUE_MAX_BYTES + 1);
    table.sandbox.write("value", &value);
    ask(&table, &replica, "set apples --file value").refuses("512 KiB");
    let error = block_on(Client::new([&replica.address]).unwrap().set(KEY, &value)).unwrap_err();
    assert!(matches!(error, Error::Rejected { .. }) && error.to_string().contains("512 KiB"), "{error}");
    assert!(table.span(Topic::Operations).is_empty());
}

#[test]
fn watch_shows_a_removed_key_as_null() {
    let (table, replica) = served();
    replica.set(KEY, "red");
    let mut watcher = table.sandbox.spawn(&format!("watch --format json --replicas {}", replica.address));
    for (lines, op) in (1..).zip([Op::Set(""), Op::Remove]) {
        wait_until("an update", || watcher.output().stdout.lines().count() == lines);
        replica.call(Xid::fresh().request(KEY, op));
    }
    wait_until("the removal", || watcher.output().stdout.lines().count() == 3);
    watcher.signal(Signal::SIGINT);
    let printed = watcher.finish().exits(0).stdout;
    let lines: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |offset, value: Option<&str>| json!({"offset": offset, "whole": offset == 0, "values": {KEY: value}});
    assert_eq!(lines, [line(0, Some("red")), line(1, Some("")), line(2, None)]);
}

#[test]
fn a_scan_prints_values_as_text_and_leaves_removed_keys_out() {
    let (table, replica) = served();
    let hostile = "=a,\"b\"\n\x1b[2J\u{9b}";
    replica.set(KEY, hostile);
    replica.set("gone", "soon");
    replica.call(Xid::fresh().request("gone", Op::Remove));
    let print = |format| {
        let printed = ask(&table, &replica, &format!("scan --format {format}")).exits(0);
        assert!(!printed.stdout.contains(['\x1b', '\u{9b}']), "{printed}");
        printed.stdout
    };
    assert_eq!(print("text"), "offset 3: 1 key\n  \"apples\" \"=a,\\\"b\\\"\\n\\u{1b}[2J\\u{9b}\"\n");
    assert_eq!(print("csv"), "key,value,offset\napples,\"'=a,\"\"b\"\"\\n\\u{1b}[2J\\u{9b}\",4\n");
    assert_eq!(serde_json::from_str::<Value>(&print("json")).unwrap(), json!({"offset": 5, "values": {KEY: hostile}}));
}

#[test]
fn a_call_for_the_other_kind_of_table_is_told_what_the_table_holds() {
    let counters = Table::new();
    let strings = Table::on(&counters.kafka).of_strings();
    let of_strings = [("set k v", Op::Set("v")), ("lookup k", Op::Lookup), ("remove k", Op::Remove)];
    for (table, calls, advice) in [
        (&counters, &of_strings[..], "holds counters; use inc and get"),
        (&strings, &[("inc k 1", Op::Inc(1)), ("get k", Op::Get)], "holds strings; use set, lookup and remove"),
    ] {
        let replica = table.replica("r1");
        for &(command, op) in calls {
            ask(table, &replica, command).refuses(advice);
            let failure = replica.attempt(Xid::fresh().request("k", op)).unwrap_err();
            assert!(failure.code == Code::Unimplemented && failure.message.contains(advice), "{failure}");
        }
        assert!(table.span(Topic::Operations).is_empty());
    }
}

#[test]
fn a_replica_for_the_other_kind_of_table_is_refused_and_creates_nothing() {
    let counters = Table::new();
    let strings = Table::on(&counters.kafka).of_strings();
    for (table, other) in [(&counters, Kind::Strings), (&strings, Kind::Counters)] {
        table.create();
        let refused = table.part(other, Shard::WHOLE).launch("r1", "").finish();
        refused.refuses(&format!("take --table {}", table.topics.kind()));
    }
    assert_eq!(counters.existing(), ["operations", "snapshot", "snapshotOrdering", "snapshotParts"]);
    assert_eq!(
        strings.existing(),
        ["stringOperations", "stringSnapshot", "stringSnapshotOrdering", "stringSnapshotParts"]
    );
}

#[test]
fn statsd_is_refused() {
    let (table, port) = (Table::new().of_strings(), Port::reserve());
    table.launch("r1", &format!("--statsd {}", port.address)).finish().refuses("--statsd sends numbers");
    assert!(table.existing().is_empty());
}

#[test]
fn a_trimmed_table_is_exported_checked_and_restored() {
    let (old, replica) = served();
    let request = Request { client: "till", counter: 1, key: KEY, op: Op::Set("first") };
    replica.call(request);
    for (key, value) in [(KEY, "second"), ("empty", ""), ("gone", "soon")] {
        replica.set(key, value);
        old.await_snapshot(&replica);
    }
    replica.call(Xid::fresh().request("gone", Op::Remove));
    old.kafkatable("topics trim --yes").exits(0).says("trimmed");
    assert!(old.span(Topic::Operations).start > 0);
    old.kafkatable("export -o backup").exits(0);
    let copy = old.sandbox.path(&format!("backup/{}-0", old.name(Topic::Operations)));
    assert_eq!(copy.metadata().unwrap().permissions().mode() & 0o077, 0, "others can read the strings");
    ask(&old, &replica, "checker --log backup --strict -o exported").exits(0);
    assert_eq!(old.sandbox.summary("exported")["compared"]["states"], 1);

    let new = Table::on(&old.kafka).of_strings();
    old.restore_into(&new, "backup", "").exits(0).says("restored 2 keys");
    let restored = new.replica("r1");
    assert_eq!(restored.call(request).outcome, Outcome::Applied);
    let values = [KEY, "empty", "gone"].map(|key| restored.lookup(key));
    assert_eq!(values.each_ref().map(Option::as_deref), [Some("second"), Some(""), None]);
    new.assert_audit_passes(&[&restored]);
}

#[test]
fn a_threshold_on_a_call_of_the_other_kind_is_refused_before_the_load() {
    let sandbox = Sandbox::new();
    sandbox.kafkatable("run --table strings --threshold get.p99<1s -o out").refuses("this table holds strings");
    assert!(!sandbox.path("out").exists());
}
