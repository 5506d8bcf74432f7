use std::fs;

use kafkatable_checker::{Policy, Report, Rule, Verdict};
use kafkatable_runfolder::{Cluster, EdgeCase, Generator, Healed, LeftOut};
use serde_json::json;

use crate::scenario::{Scenario, assert_holds, fault};

#[test]
fn a_pass_says_what_was_compared_on_one_screen() {
    let written = Scenario { thresholds: vec!["p99<2ms"], ..Scenario::default() }.write();
    let text = written.results.text();
    assert!(text.starts_with("PASS: 1,000 answers, 0 snapshots\n"), "{text}");
    assert_holds(&text, &["200 ops/s", "p99<2ms met", written.folder.path().to_str().unwrap()]);
    assert!(!text.to_uppercase().contains("FAIL") && text.lines().count() < 24, "{text}");
    assert_eq!(written.results.exit_code(), 0);
    assert_eq!(written.file("summary.json"), written.results.json());
    assert_eq!(written.summary()["operations"], 1000);
    assert_eq!(written.file("violations.csv").lines().count(), 1);
    let cases = ["evidence", "wrong-answer", "snapshot-state", "p99<2ms"].map(|name| written.case(name));
    assert_eq!(cases, ["passed", "passed", "skipped", "passed"]);
}

#[test]
fn many_consequences_read_as_one_story() {
    let written = Scenario { faults: vec![fault("kill", 0, 2_000_000)], ..Scenario::failing() }.write();
    let text = written.results.text();
    assert!(text.starts_with("FAIL: ") && text.lines().count() < 30, "{text}");
    let story = ["replica \"r1\", offset 0", "Expected 0 or more, observed -3", "applied, giving 1", "kill of \"r1\""];
    assert_holds(&text, &story);
    assert_holds(&text, &["wrong-answer", "negative-value", "500", "kafkatable run --threshold 'p99<1s'", "1 kill"]);
    assert_eq!(written.summary()["blamed"], json!(["r1"]));
    assert_eq!([written.case("wrong-answer"), written.case("lost-write")], ["failure", "passed"]);
    assert_holds(&written.file("report.html"), &["class=\"band\"", "lane subject"]);
}

#[test]
fn replicas_without_a_story_are_still_named() {
    let replicas: Vec<_> = (1..=12).map(|number| format!("r{number}")).collect();
    let text = Scenario { replicas: replicas.clone(), liars: 12, ..Scenario::default() }.write().results.text();
    replicas.iter().for_each(|name| assert_holds(&text, &[&format!("replica {name:?}")]));
}

#[test]
fn violations_are_in_offset_order_and_their_counts_add_up() {
    let written = Scenario::failing().write();
    let rows = written.rows("violations.csv");
    assert!(rows.is_sorted_by_key(|row| row[3].parse().unwrap_or(i64::MAX)));
    let wrong: Vec<_> = rows.iter().filter(|row| &row[0] == "wrong-answer").collect();
    let first: Vec<_> = wrong[0].iter().take(10).collect();
    assert_eq!(first, ["wrong-answer", "error", "r1", "0", "0.001000", "c", "1", "k", "1", "-3"]);
    assert!(wrong.len() < 500);
    assert_eq!(wrong.iter().map(|row| row[12].parse::<u64>().unwrap()).sum::<u64>(), 500);
}

#[test]
fn the_worst_trouble_decides_the_exit_code() {
    let exit_code = |verdict, is_damaged: bool, is_missing: bool, threshold| {
        let change = |report: &mut Report| {
            report.verdict = verdict;
            report.damage = is_damaged.then(|| "a bad checksum".into());
            report.missing.extend(is_missing.then(|| "a hole".into()));
        };
        Scenario { thresholds: vec![threshold], ..Scenario::default() }.write_changed(change).results.exit_code()
    };
    let (missed, met) = ("p50<1us", "p50<1s");
    assert_eq!(exit_code(Verdict::Fail, true, true, missed), 1);
    assert_eq!(exit_code(Verdict::Inconclusive, true, true, missed), 2);
    assert_eq!(exit_code(Verdict::Inconclusive, false, true, missed), 3);
    assert_eq!(exit_code(Verdict::Pass, false, false, missed), 4);
    assert_eq!(exit_code(Verdict::Unchecked, false, true, met), 3);
    assert_eq!(exit_code(Verdict::Unchecked, false, false, missed), 4);
    assert_eq!(exit_code(Verdict::Unchecked, false, false, met), 0);
}

#[test]
fn an_incomplete_check_is_not_green() {
    let mut scenario = Scenario::default();
    scenario.run.unfinished = true;
    let written = scenario.write();
    assert_holds(&written.results.text(), &["INCONCLUSIVE: ", "did not finish"]);
    assert_eq!(written.case("evidence"), "error");
    let damaged = Scenario::default().write_changed(|report| report.damage = Some("a bad checksum".into()));
    assert_eq!(damaged.case("evidence"), "error");
}

#[test]
fn a_run_without_a_log_says_how_to_get_a_check() {
    let written = Scenario { has_log: false, ..Scenario::default() }.write();
    assert_holds(written.results.text().lines().next().unwrap(), &["NOT CHECKED", "not checked", "--kafka"]);
    assert_eq!([written.case("evidence"), written.case("wrong-answer")], ["skipped", "skipped"]);
}

#[test]
fn what_weakens_a_pass_is_in_its_first_line() {
    let policy = Policy { strict: false, allow: vec![Rule::WrongAnswer, Rule::NegativeValue] };
    let mut scenario = Scenario { policy, ..Scenario::failing() };
    let faults_left_out = vec![LeftOut { fault: "broker".into(), reason: "it is not ours".into() }];
    scenario.run.shards[0].cluster = Some(Cluster { faults_left_out, ..Cluster::default() });
    let written = scenario.write();
    let text = written.results.text();
    assert_holds(text.lines().next().unwrap(), &["PASS", "waived: wrong-answer, negative-value", "left out: broker"]);
    assert_eq!([written.case("wrong-answer"), written.case("broker")], ["skipped", "skipped"]);
    assert_eq!(written.summary()["blamed"], json!([]));
}

/// A run whose one key belongs to the edge case "used".
fn with_edge_cases(scenario: Scenario, what: &str) -> Scenario {
    let case = |name: &str, finished_by: &[String]| EdgeCase {
        name: name.into(),
        what: what.into(),
        finished_by: finished_by.to_vec(),
        ..EdgeCase::default()
    };
    let mut scenario = Scenario { key: EdgeCase::prefix("used"), ..scenario };
    let replicas = scenario.replicas.clone();
    let edge_cases = vec![case("unused", &replicas), case("used", &replicas)];
    let healed = Some(Healed { edge_cases, ..Healed::default() });
    scenario.run.shards[0].cluster =
        Some(Cluster { without_debug: replicas.clone(), replicas, healed, ..Cluster::default() });
    scenario
}

#[test]
fn edge_cases_are_listed_by_name_with_each_replicas_result() {
    let written = with_edge_cases(Scenario::default(), "adds 1").write();
    assert_holds(&written.results.text(), &["Edge cases: every replica passed all 2"]);
    assert_eq!(written.summary()["edge_cases"][1]["passed"], json!(["r1", "r2"]));

    let written = with_edge_cases(Scenario::failing(), "adds <b>1").write();
    assert_holds(&written.results.text(), &["Edge case: used adds <b>1", "1 of 2 passed", "(failed: r1; passed: r2)"]);
    let used = json!({"name": "used", "what": "adds <b>1", "failed": ["r1"], "inconclusive": [], "passed": ["r2"]});
    assert_eq!(written.summary()["edge_cases"][1], used);
    assert_eq!([written.case("used"), written.case("unused")], ["failure", "passed"]);
    assert_eq!(&written.rows("violations.csv")[0][13], "used adds <b>1");
    let page = written.file("report.html");
    assert!(page.contains("unused") && !page.contains("<b>1"), "{page}");
}

#[test]
fn an_edge_case_whose_findings_are_waived_has_not_passed() {
    let policy = Policy { strict: false, allow: vec![Rule::WrongAnswer, Rule::NegativeValue] };
    let written = with_edge_cases(Scenario { policy, ..Scenario::failing() }, "adds 1").write();
    assert_eq!(written.summary()["edge_cases"][1]["inconclusive"], json!(["r1"]));
    assert_eq!(written.case("used"), "skipped");
}

#[test]
fn unanswered_operations_get_their_fates_and_leave_no_stale_file() {
    let written = Scenario { unanswered: 5, ..Scenario::default() }.write();
    assert_holds(&written.results.text(), &["5 applied", "applied at offset 995", "5 errors"]);
    assert_eq!(written.rows("unanswered.csv")[0], vec!["c", "996", "inc", "k", "1", "applied", "995"]);
    Scenario::default().write_into(written.folder.path(), |_| {});
    assert!(!written.folder.path().join("unanswered.csv").exists());
}

#[test]
fn an_overloaded_generator_is_told_and_its_unsent_operations_are_errors() {
    let mut scenario = Scenario { thresholds: vec!["errors<1"], ..Scenario::default() };
    scenario.run.generator = Some(Generator {
        attempts: 1000,
        busiest_thread_share: 0.99,
        target_ops_per_s: Some(5000.0),
        queued_share: 0.5,
        unsent: 7,
        interrupted: true,
        ..Generator::default()
    });
    let results = scenario.write().results;
    let parts =
        ["target 5,000 ops/s, achieved 200", "7 unsent", "free client", "bottleneck", "interrupted", "MISSED (7)"];
    assert_holds(&results.text(), &parts);
    assert_eq!(results.exit_code(), 4);
}

#[test]
fn a_write_that_breaks_off_leaves_no_earlier_verdict() {
    let written = Scenario::default().write();
    let page = written.folder.path().join("report.html");
    fs::remove_file(&page).and_then(|()| fs::create_dir(&page)).unwrap();
    assert_eq!(written.results.write().unwrap_err().path, page);
    assert!(!written.folder.path().join("summary.json").exists());
}
