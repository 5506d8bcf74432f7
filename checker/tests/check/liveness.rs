//! `liveness`.

use kafkatable_runfolder::{Cluster, Healed, Incident};

use crate::scenario::{Scenario, assert_says, log};

const STUCK: &str = "fail, liveness r1";

/// A run of r1 alone, whose faults had healed by offset 1.
fn healed(change: impl FnOnce(&mut Cluster)) -> Scenario {
    let healed = Healed { deadline_s: 30.0, log_end: 1, snapshot_due: None, final_log_end: 2 };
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
