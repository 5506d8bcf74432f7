use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::support::{BINARY, Output, Process, Replica, Sandbox, Table};

struct Target {
    replica: Replica,
    table: Table,
}

impl Target {
    fn new() -> Self {
        let table = Table::new().with_every(100);
        Self { replica: table.replica("r1"), table }
    }

    /// Without a log to check against.
    #[track_caller]
    fn loadgen(&self, flags: &str) -> Output {
        self.table.sandbox.kafkatable(&format!("loadgen {} {flags}", self.replica.address))
    }

    /// What a run's operations asked for, sorted, with retries left out.
    fn requests(&self, folder: &str) -> Vec<[String; 3]> {
        let rows = self.table.sandbox.rows(&format!("{folder}/history.csv"));
        let by_xid: BTreeMap<_, _> = rows.iter().map(|row| ((&row["client"], &row["counter"]), row)).collect();
        let mut requests: Vec<_> =
            by_xid.values().map(|row| ["op", "key", "amount"].map(|it| row[it].clone())).collect();
        requests.sort();
        requests
    }
}

#[test]
fn n_gives_exactly_n_operations_and_a_seed_the_same_requests() {
    let target = Target::new();
    let [first, again, other] = [("first", 1), ("again", 1), ("other", 2)].map(|(folder, seed)| {
        target.loadgen(&format!("-n 333 -c 8 --connections 2 --seed {seed} -o {folder}")).exits(0);
        let summary = target.table.sandbox.summary(folder);
        assert!(summary["operations"] == 333 && summary["verdict"] == "unchecked", "{summary}");
        target.requests(folder)
    });
    assert_eq!(first.len(), 333);
    assert!(first.iter().all(|[_, key, _]| key.starts_with("loadgen/")));
    assert!(first == again && first != other);
}

#[test]
fn a_threshold_that_is_missed_or_has_no_samples_is_exit_4() {
    let target = Target::new();
    target.loadgen("-n 100 --threshold 'p99.9<60s,get.max<60s,rate>0.1'").exits(0);
    target.loadgen("-n 100 --threshold 'p50<1us'").exits(4).says("p50");
    target.loadgen("-n 100 --reads 0 --threshold 'get.p99<60s'").exits(4);
    target.loadgen("-n 100 --threshold 'speed<1s' -o never").refuses("speed");
    assert!(!target.table.sandbox.path("never").exists());
}

#[test]
fn a_sweep_runs_once_for_each_value() {
    let target = Target::new();
    target.loadgen("-n 100 --sweep clients=1,4 -o out").exits(0);
    let sandbox = &target.table.sandbox;
    let clients: Vec<_> = sandbox.rows("out/sweep.csv").iter().map(|row| row["clients"].clone()).collect();
    assert_eq!(clients, ["1", "4"]);
    assert!(sandbox.read("out/report.html").contains("<svg"));
}

#[test]
fn compare_gates_repeated_runs_and_will_not_judge_different_settings() {
    let target = Target::new();
    target.loadgen("-n 100 -c 2 --repeat 3 -o base").exits(0);
    target.loadgen("-n 100 -c 4 --repeat 3 -o wider").exits(0);
    let sandbox = &target.table.sandbox;
    assert_eq!(sandbox.files("base").iter().filter(|file| file.ends_with("history.csv")).count(), 3);
    let same = sandbox.kafkatable("compare base base --max-regression 10% --format json");
    assert!(matches!(same.code, Some(0 | 3)), "noise may hide the answer, but nothing got worse: {same}");
    assert!(serde_json::from_str::<Value>(&same.stdout).unwrap().is_object());
    sandbox.kafkatable("compare base wider --max-regression 10%").exits(3).says("clients");
}

#[test]
fn loadgen_with_kafka_checks_its_run_from_the_last_snapshot() {
    let Target { table, replica } = &Target::new();
    table.append_incs(5000);
    table.await_snapshot(replica);
    let output = table.kafkatable(&format!("loadgen {} -n 300 --format json -o out", replica.address)).exits(0);
    let summary: Value = serde_json::from_str(&output.stdout).unwrap();
    assert!(summary["verdict"] == "pass" && summary["compared"]["answers"] == 300, "{summary}");
    assert!(summary["compared"]["records"].as_u64().unwrap() < 5000, "{summary}");
}

#[test]
fn the_folders_of_two_generators_are_merged() {
    let Target { table, replica } = &Target::new();
    let generators = ["a", "b"].map(|folder| table.spawn(&format!("loadgen {} -n 400 -o {folder}", replica.address)));
    generators.into_iter().for_each(|mut generator| _ = generator.finish().exits(0));
    table.sandbox.kafkatable("checker a b -o from-folders").exits(0);
    table.kafkatable("checker a b -o from-kafka").exits(0);
    for folder in ["from-folders", "from-kafka"] {
        let summary = table.sandbox.summary(folder);
        assert!(summary["operations"] == 800 && summary["compared"]["answers"] == 800, "{summary}");
    }
}

#[test]
fn ten_thousand_clients_work_with_1024_open_files() {
    let sandbox = Sandbox::new();
    let script = "ulimit -n 1024 && exec \"$0\" run -c 10000 -n 30000 --timeout 60s --edge-cases 0 -o out";
    Process::spawn(sandbox.command("sh").args(["-c", script, BINARY])).finish().exits(0);
    let clients: BTreeSet<_> = sandbox.rows("out/history.csv").iter().map(|row| row["client"].clone()).collect();
    assert_eq!(clients.len(), 10_000);
    assert_eq!(sandbox.summary("out")["errors"], 0);
}
