//! A pass means something only if a wrong replica would have failed.

use std::{path::Path, thread, time::Duration};

use parking_lot::Mutex;
use serde_json::json;

use crate::{
    run::beside_two_of_ours,
    support::{BINARY, Output, Process, Sandbox},
};

const BUGS: usize = 36;
const AT_A_TIME: usize = 3;
/// A replica that hangs uses up several of the harness's deadlines.
const RUN_LIMIT: Duration = Duration::from_secs(300);

fn run_against(sandbox: &Sandbox, replica: &Path, flags: &str, run_flags: &str) -> Output {
    let program = shlex::try_quote(replica.to_str().unwrap()).unwrap();
    let arguments = "{kafka} {name} {port} {every} {prefix} --table {table} --shard {shard}";
    let replicas = beside_two_of_ours(&format!("{program} {arguments} {flags}"));
    sandbox
        .spawn(&format!("run --faults all --strict -d 15s --seed 1 -o out {run_flags} {replicas}"))
        .finish_within(RUN_LIMIT)
}

/// What went wrong, unless the bug on this line of `--list` was caught by one of its rules and blamed on the faulty
/// replicas alone. The first of each shard is faulty.
fn miss(replica: &Path, line: &str) -> Option<String> {
    let [number, rules, run_flags, text] = line.splitn(4, '\t').collect::<Vec<_>>().try_into().unwrap();
    let sandbox = Sandbox::new();
    let faulty = if run_flags.contains("--shards 2") { json!(["s1r1", "s2r1"]) } else { json!(["r1"]) };
    let output = run_against(&sandbox, replica, &format!("--bug {number}"), run_flags);
    let is_caught = output.code == Some(1) && {
        let summary = sandbox.summary("out");
        let is_violated = |rule| summary["rules"][rule]["violations"].as_u64().is_some_and(|count| count > 0);
        rules.split([',', ' ']).any(is_violated) && summary["blamed"] == faulty
    };
    (!is_caught).then(|| format!("bug {number} ({text}) must show as {rules}, in {faulty} alone: {output}"))
}

#[test]
#[ignore = "takes minutes, and needs `cargo build --workspace --examples`"]
fn seeded_bugs_are_all_caught_and_blamed_on_their_replica() {
    let (sandbox, replica) = (Sandbox::new(), Path::new(BINARY).with_file_name("examples").join("faulty_replica"));
    assert!(replica.exists(), "run `cargo build --workspace --examples` first");
    let list = Process::spawn(sandbox.command(&replica).arg("--list")).finish().exits(0).stdout;
    assert_eq!(list.lines().count(), BUGS);
    for run_flags in ["--watchers 8", "--watchers 8 --table strings --shards 2"] {
        run_against(&Sandbox::new(), &replica, "", run_flags).exits(0);
    }

    let (lines, misses) = (Mutex::new(list.lines()), Mutex::new(Vec::new()));
    let next = || lines.lock().next();
    thread::scope(|scope| {
        for _ in 0..AT_A_TIME {
            scope.spawn(|| {
                std::iter::from_fn(next).filter_map(|line| miss(&replica, line)).for_each(|it| misses.lock().push(it));
            });
        }
    });
    let misses = misses.into_inner();
    assert!(misses.is_empty(), "{} of {BUGS} were missed:\n{}", misses.len(), misses.join("\n"));
}
