//! A pass means something only if a wrong replica would have failed.

use std::{
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    run::beside_two_of_ours,
    support::{BINARY, Output, Process, Sandbox},
};

const AT_A_TIME: usize = 3;
/// A replica that hangs uses up several of the harness's deadlines.
const RUN_LIMIT: Duration = Duration::from_secs(300);
const SLOW: &str = "-d 500ms --rate 20 --edge-cases 0";
/// The log does not say who wrote a record, so nobody can be named for one that resembles no request.
const INVENTS_AN_INC: &str = "38";

fn faulty_replica() -> PathBuf {
    let replica = Path::new(BINARY).with_file_name("examples").join("faulty_replica");
    assert!(replica.exists(), "run `cargo build --workspace --examples` first");
    replica
}

fn run_against(sandbox: &Sandbox, flags: &str, run_flags: &str) -> Output {
    let replica = faulty_replica();
    let program = shlex::try_quote(replica.to_str().unwrap()).unwrap();
    let arguments = "{kafka} {name} {port} {every} {prefix} --table {table} --shard {shard}";
    let replicas = beside_two_of_ours(&format!("{program} {arguments} {flags}"));
    sandbox.spawn(&format!("run --strict --seed 1 -o out {run_flags} {replicas}")).finish_within(RUN_LIMIT)
}

/// What went wrong, unless the bug on this line of `--list` was caught by one of its rules and blamed on the faulty
/// replicas alone. The first of each shard is faulty.
fn miss(line: &str) -> Option<String> {
    let [number, rules, run_flags, text] = line.splitn(4, '\t').collect::<Vec<_>>().try_into().unwrap();
    let sandbox = Sandbox::new();
    let faulty = match number {
        INVENTS_AN_INC => json!([]),
        _ if run_flags.contains("--shards 2") => json!(["s1r1", "s2r1"]),
        _ => json!(["r1"]),
    };
    let output = run_against(&sandbox, &format!("--bug {number}"), run_flags);
    let is_caught = output.code == Some(1) && {
        let summary = sandbox.summary("out");
        let is_violated = |rule| summary["rules"][rule]["violations"].as_u64().is_some_and(|count| count > 0);
        rules.split([',', ' ']).any(is_violated) && summary["blamed"] == faulty
    };
    (!is_caught).then(|| format!("bug {number} ({text}) must show as {rules}, in {faulty} alone: {output}"))
}

/// Tries the `count` bugs that need faults, or else those that need none.
fn assert_all_are_caught(needs_faults: bool, count: usize) {
    let list = Process::spawn(Sandbox::new().command(faulty_replica()).arg("--list")).finish().exits(0).stdout;
    let chosen: Vec<_> = list.lines().filter(|line| line.contains("--faults") == needs_faults).collect();
    assert_eq!(chosen.len(), count);

    let (lines, misses) = (Mutex::new(chosen.into_iter()), Mutex::new(Vec::new()));
    let next = || lines.lock().next();
    thread::scope(|scope| {
        for _ in 0..AT_A_TIME {
            scope.spawn(|| std::iter::from_fn(next).filter_map(miss).for_each(|it| misses.lock().push(it)));
        }
    });
    let misses = misses.into_inner();
    assert!(misses.is_empty(), "{} of {count} were missed:\n{}", misses.len(), misses.join("\n"));
}

#[test]
#[ignore = "takes minutes, and needs `cargo build --workspace --examples`"]
fn seeded_bugs_that_need_faults_are_caught_and_blamed_on_their_replica() {
    for table in ["", "--table strings --shards 2"] {
        run_against(&Sandbox::new(), "", &format!("--faults all -d 15s --watchers 8 {table}")).exits(0);
    }
    assert_all_are_caught(true, 37);
}

#[test]
#[ignore = "needs `cargo build --workspace --examples`"]
fn careless_replicas_are_caught_in_short_slow_runs() {
    for table in ["", "--table strings"] {
        run_against(&Sandbox::new(), "", &format!("{SLOW} {table}")).exits(0);
    }
    assert_all_are_caught(false, 37);
}

/// The first finding of a run against this bug, and the text of its report.
fn first_finding(bug: u32, run_flags: &str) -> (Value, Output) {
    let sandbox = Sandbox::new();
    let output = run_against(&sandbox, &format!("--bug {bug}"), run_flags).exits(1);
    (sandbox.summary("out")["findings"][0].clone(), output)
}

#[test]
#[ignore = "needs `cargo build --workspace --examples`"]
fn a_replica_that_hangs_in_an_edge_case_is_told_what_the_case_did() {
    let (finding, output) = first_finding(15, &format!("{SLOW} --liveness-deadline 5s"));
    assert!(finding["edge_case"].as_str().unwrap().starts_with("twice-at-once-"), "{finding}");
    assert_eq!(finding["cause"], Value::Null);
    output.says("under one xid, twice at once to one replica").says("it did answer later calls");
}

#[test]
#[ignore = "needs `cargo build --workspace --examples`"]
fn the_likely_cause_is_the_seeded_mistake_or_none() {
    let killed = "--faults kill -d 3s --rate 2000";
    for (bug, run_flags, cause) in [
        (22, killed, "without the clients' counters"),
        (42, SLOW, "sets a value to 2,147,483,647"),
        (45, killed, "skipped the record after it"),
        (46, SLOW, "16 bits of a client's counter"),
    ] {
        let (finding, output) = first_finding(bug, run_flags);
        assert!(finding["cause"].as_str().is_some_and(|given| given.contains(cause)), "bug {bug}: {output}");
    }
    // The checker does not know the mistake of ignoring letter case in client ids.
    let (finding, output) = first_finding(67, SLOW);
    assert_eq!(finding["cause"], Value::Null, "{output}");
}
