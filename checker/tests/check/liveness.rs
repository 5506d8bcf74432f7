//! `liveness`.

use kafkatable_checker::Rule;
use kafkatable_protocol::NAME_MAX_BYTES;
use kafkatable_runfolder::{Cluster, EdgeCase, Healed, Incident};

use crate::scenario::{Scenario, assert_says, first, log};

const STUCK: &str = "fail, liveness r1";

/// A run of r1 alone, whose faults had healed by offset 1.
fn healed(change: impl FnOnce(&mut Cluster)) -> Scenario {
    let healed = Healed { deadline_s: 30.0, log_end: 1, snapshot_due: None, final_log_end: 2, ..Healed::default() };
    let mut cluster = Cluster { replicas: vec!["r1".into()], healed: Some(healed), ..Cluster::default() };
    change(&mut cluster);
    log("a:1 k+5, p:1 k?").rows("a:1 k+5 r1 0..9").with(|run| run.noted.cluster = Some(cluster))
}

fn caught_up(change: impl FnOnce(&mut Cluster)) -> Scenario {
    healed(change).state("r1", 1, "k=5 a:1 p:1")
}

#[test]
fn a_replica_asked_alone_answers_every_attempt_and_rightly() {
    let run = caught_up(|_| {});
    run.probe("p:1 k? r1 20..29 =5").gives("pass");
    run.probe("p:1 k? r1 10..19 timeout").probe("p:1 k? r1 20..29 =5").gives(STUCK);
    run.probe("p:1 k? r1 20..29 =4").gives("fail, wrong-answer r1");
}

#[test]
fn a_replica_reaches_the_logs_end() {
    caught_up(|_| {}).gives("pass");
    healed(|_| {}).state("r1", 0, "k=5 a:1").gives(STUCK);
}

#[test]
fn a_final_state_may_be_lacking_only_without_a_debug_service() {
    healed(|_| {}).gives("inconclusive");
    assert_says(&healed(|cluster| cluster.without_debug.push("r1".into())).gives("pass").notes, "not compared");
}

#[test]
fn a_replica_with_enough_turns_publishes_a_snapshot_after_the_healing() {
    let run = caught_up(|cluster| cluster.healed.as_mut().unwrap().snapshot_due = Some(1));
    run.snapshot("r1", 1, "k=5 a:1 p:1").gives("pass");
    run.snapshot("r1", 0, "k=5 a:1").gives(STUCK);
    run.snapshot("r2", 1, "k=5 a:1 p:1").gives(STUCK);
}

#[test]
fn a_crash_is_a_finding() {
    let crash = Incident { replica: "r1".into(), time_ns: 5, what: "crashed".into() };
    healed(|cluster| cluster.incidents.push(crash)).gives(STUCK);
}

#[test]
fn a_request_may_be_rejected_only_beyond_the_limits_and_may_never_hang() {
    let run = caught_up(|_| {});
    let [longest, too_long] = [NAME_MAX_BYTES, NAME_MAX_BYTES + 1].map(|bytes| "k".repeat(bytes));
    run.probe(&format!("q:1 {too_long}+1 r1 20..29 invalid")).probe(":1 k+1 r1 30..39 invalid").gives("pass");
    run.probe(&format!("q:1 {longest}+1 r1 20..29 invalid")).gives(STUCK);
    run.probe(&format!("q:1 {too_long}+1 r1 20..29 timeout")).gives(STUCK);
}

fn with_edge_case(cancels: bool, finished_by: &[&str]) -> Scenario {
    let finished_by = finished_by.iter().map(|&name| name.to_owned()).collect();
    let case = EdgeCase { name: "x".into(), cancels, finished_by, ..EdgeCase::default() };
    caught_up(|cluster| cluster.healed.as_mut().unwrap().edge_cases.push(case))
}

#[test]
fn a_call_may_end_as_cancelled_only_in_a_case_that_cancels() {
    let row = format!("q:1 {}k+1 r1 20..29 cancelled", EdgeCase::prefix("x"));
    with_edge_case(true, &["r1"]).probe(&row).gives("pass");
    with_edge_case(true, &["r1"]).probe("q:1 k+1 r1 20..29 cancelled").gives(STUCK);
    let report = with_edge_case(false, &["r1"]).probe(&row).gives(STUCK);
    assert_eq!(first(&report, Rule::Liveness).edge_case(), Some("x"));
}

#[test]
fn an_edge_case_that_a_replica_did_not_finish_is_missing_evidence() {
    assert_says(&with_edge_case(false, &[]).gives("inconclusive").missing, r#"did not finish the edge case "x""#);
}

#[test]
fn a_call_that_hangs_says_whether_its_replica_went_on_and_guesses_no_cause() {
    let run = caught_up(|_| {}).probe("q:1 k? r1 10..19 timeout");
    for (start_ns, sequel) in [(20, "it did answer later calls"), (15, "it answered no later call")] {
        let report = run.probe(&format!("p:1 k? r1 {start_ns}..29 =5")).gives(STUCK);
        assert_says([&first(&report, Rule::Liveness).message], sequel);
        assert_eq!(first(&report, Rule::Liveness).cause, None);
    }
}
