use std::fs;

use kafkatable::{Op, Request};
use kafkatable_log::Topic;
use serde_json::json;

use crate::support::{KEY, Sandbox, Table};

#[test]
fn each_sample_gets_its_exit_code_and_blame() {
    let sandbox = Sandbox::new();
    for (name, flags, code, blamed) in [
        ("java-clean", "--strict", 0, json!([])),
        ("java-crash", "--strict", 0, json!([])),
        ("kafka-formats", "", 0, json!([])),
        ("kafka-formats", "--strict", 1, json!([])),
        ("kafka-formats", "--strict --allow log-hygiene", 0, json!([])),
        ("no-floor", "", 1, json!(["r1"])),
        ("mislabelled-snapshots", "", 1, json!(["r1"])),
        ("applies-on-receipt", "", 1, json!(["r1"])),
    ] {
        sandbox.copy_sample(name);
        sandbox.kafkatable(&format!("checker {name} {flags}")).exits(code);
        assert_eq!(sandbox.summary(name)["blamed"], blamed, "{name} {flags}");
    }
}

#[test]
fn a_damaged_segment_is_exit_2_and_a_missing_one_is_inconclusive() {
    let sandbox = Sandbox::new();
    sandbox.copy_sample("kafka-formats");
    let segment = sandbox.path("kafka-formats/log/group7operations-0/00000000000000000211.log");
    let mut bytes = fs::read(&segment).unwrap();
    bytes[70] ^= 1;
    fs::write(&segment, bytes).unwrap();
    sandbox.kafkatable("checker kafka-formats").exits(2).says("00000000000000000211.log is damaged at byte 0");
    fs::remove_file(segment).unwrap();
    sandbox.kafkatable("checker kafka-formats").exits(3).says("211 to 300");
}

#[test]
fn a_violation_outranks_a_missed_threshold() {
    let sandbox = Sandbox::new();
    for (name, code) in [("java-clean", 4), ("no-floor", 1)] {
        sandbox.copy_sample(name);
        sandbox.kafkatable(&format!("checker {name} --threshold 'p50<1us'")).exits(code);
    }
}

#[test]
fn explain_tells_what_became_of_a_request_and_of_a_key() {
    let table = Table::new();
    table.create();
    let inc = |counter, amount| Request { client: "till", counter, key: KEY, op: Op::Inc(amount) }.to_record();
    table.append(Topic::Operations, [inc(1, 5), inc(1, 5), inc(3, -9), inc(2, 1), inc(4, 2)]);
    for (question, answer) in [
        ("--explain till:1", "ran once, at offset 0"),
        ("--explain till:2", "counter 3 overtook it at offset 2"),
        ("--explain till:3", "refused"),
        ("--explain till:5", "has not run"),
        ("--explain-key apples", "is 7 at the end of the log\n5 records listed"),
        ("--explain-key apples --until 2001-01-01", "0 records listed and 5 outside"),
    ] {
        table.kafkatable(&format!("checker {question}")).exits(0).says(answer);
    }
    table.trim(Topic::Operations, 3);
    table.kafkatable("checker --explain till:1").exits(3).says("unknown");
}

#[test]
fn an_export_gets_the_verdict_of_the_live_log_and_is_never_overwritten() {
    let table = Table::new();
    table.count_with_snapshots(&table.replica("r1"), 2);
    table.kafkatable("checker -o live").exits(0);
    table.kafkatable("export -o backup").exits(0);
    table.sandbox.kafkatable("checker --log backup -o exported").exits(0);
    let compared = table.sandbox.summary("exported")["compared"].clone();
    assert_eq!(compared, table.sandbox.summary("live")["compared"]);
    assert_eq!(compared["records"], table.span(Topic::Operations).end);
    table.kafkatable("export -o backup").refuses("exists already");
}

#[test]
fn a_check_that_compared_nothing_is_inconclusive() {
    let table = Table::new();
    table.create();
    table.append_incs(5);
    table.kafkatable("checker -o audit").exits(3);
    assert_eq!(table.sandbox.summary("audit")["verdict"], "inconclusive");
}
