//! `watch-state`, and the delay of deliveries.

use kafkatable_checker::Rule;
use kafkatable_runfolder::{Cluster, Healed, Watched};

use crate::scenario::{Scenario, assert_says, first, log};

const R1: &str = "fail, watch-state r1";
const R2: &str = "fail, watch-state r2";
const START: &str = "0 r1 0..1 @-1 whole";

/// From offset 0 on the table is `k=5`, `k=5 j=2`, and twice `k=6 j=2`.
fn saw(deliveries: &[&str]) -> Scenario {
    log("a:1 k+5, a:2 j+2, a:3 k+1, a:4 k?")
        .rows("a:1 k+5 r1 0..1000 APPLIED @0, a:2 j+2 r1 1001..2000 APPLIED @1, a:3 k+1 r1 2001..3000 APPLIED @2")
        .saw(deliveries)
}

/// A run with one watcher that was to reach the log's end.
fn ended(deliveries: &[&str], is_healed: bool, change: impl FnOnce(&mut Watched)) -> Scenario {
    let mut watched = Watched { first_replicas: vec!["r1".into()], final_offset: 3, ..Watched::default() };
    change(&mut watched);
    saw(deliveries).with(|run| {
        run.noted.watched = Some(watched);
        run.noted.cluster = is_healed.then(|| Cluster { healed: Some(Healed::default()), ..Cluster::default() });
    })
}

#[test]
fn a_mirror_equals_the_replay_after_each_update() {
    assert_eq!(
        saw(&[START, "0 r1 0..2 @1 k=5 j=2", "0 r1 0..3 @2 k=6", "0 r1 0..4 @3"]).gives("pass").counts.updates,
        4
    );
    let report = saw(&[START, "0 r1 0..2 @1 j=2", "0 r1 0..3 @2 k=6"]).gives(R1);
    let finding = first(&report, Rule::WatchState);
    assert_eq!((finding.key.as_deref(), &*finding.expected, &*finding.observed), (Some("k"), "5", "0"));
}

#[test]
fn a_whole_update_replaces_the_mirror_and_a_missing_key_equals_zero() {
    saw(&["0 r1 0..1 @1 whole k=5 j=2 z=0", "0 r2 0..2 @2 whole k=6 j=2"]).gives("pass");
    saw(&["0 r1 0..1 @1 whole k=5 j=2", "0 r2 0..2 @2 whole k=6"]).gives(R2);
}

#[test]
fn a_prefix_covers_its_keys_and_no_others() {
    saw(&["0 r1 0..1 @1 whole k* k=5", "1 r1 0..1 @1 whole j* j=2", "scan r1 0..1 @2 k* k=6"]).gives("pass");
    saw(&["0 r1 0..1 @1 whole k* k=5 j=2"]).gives(R1);
    saw(&["0 r1 0..1 @1 whole k*"]).gives(R1);
}

#[test]
fn right_changes_onto_a_bad_mirror_are_not_blamed() {
    saw(&[START, "0 r1 0..2 @1 k=5", "0 r2 0..3 @2 k=6"]).gives(R1);
    saw(&[START, "0 r1 0..2 @1 k=5", "0 r2 0..3 @2 whole k=6"]).gives("fail, watch-state r1, watch-state r2");
}

#[test]
fn a_watchers_offsets_never_fall() {
    saw(&["0 r1 0..1 @1 whole k=5 j=2", "0 r2 0..2 @1 whole k=5 j=2", "1 r2 0..3 @0 whole k=5"]).gives("pass");
    saw(&["0 r1 0..1 @1 whole k=5 j=2", "0 r2 0..2 @0 whole k=5"]).gives(R2);
}

#[test]
fn a_scan_is_the_state_of_one_offset() {
    assert_eq!(saw(&[START, "scan r2 0..1 @1 k=5 j=2", "scan r2 0..1 @0 k=5"]).gives("pass").counts.scans, 2);
    saw(&[START, "scan r2 0..1 @1 k=6 j=2"]).gives(R2);
}

#[test]
fn a_scan_holds_all_that_was_answered_before_it_began_by_its_own_clock() {
    let run = saw(&[START, "scan r2 2000..9000 @0 k=5"]);
    run.gives("pass");
    run.file("a:4 k? r1 0..1 =6").gives("pass");
    saw(&[START, "scan r2 2001..9000 @0 k=5"]).gives(R2);
}

#[test]
fn after_healing_a_mirror_is_the_final_state() {
    ended(&[START, "0 r2 0..2 @2 k=6 j=2"], true, |_| {}).gives("pass");
    ended(&[START, "0 r2 0..2 @1 k=5 j=2"], true, |_| {}).gives(R2);
    ended(&[], true, |_| {}).gives(R1);
    ended(&[START], false, |_| {}).gives("inconclusive");
}

#[test]
fn after_healing_each_replica_answers_a_scan() {
    let run = |is_healed| ended(&["0 r1 0..1 @3 whole k=6 j=2"], is_healed, |it| it.unscanned.push("r2".into()));
    run(false).gives("pass");
    run(true).gives(R2);
}

#[test]
fn a_watcher_is_not_called_silent_when_its_updates_are_gone_from_the_file() {
    ended(&[START], true, |watched| watched.deliveries = 2).gives("inconclusive");
}

#[test]
fn an_offset_beyond_the_log_is_wrong_only_if_the_log_is_closed() {
    let run = saw(&[START, "0 r1 0..2 @4 k=6 j=2"]);
    assert_eq!(run.open().gives("inconclusive").counts.unchecked_updates, 1);
    run.gives(R1);
}

#[test]
fn a_trimmed_log_is_compared_from_its_snapshot_on() {
    let trimmed = |deliveries| saw(deliveries).own_snapshot("r3", 1, "k=5 j=2 a:2").without(0..2);
    let counts = trimmed(&["0 r1 0..1 @0 whole k=9", "0 r1 0..2 @2 k=6 j=2"]).gives("inconclusive").counts;
    assert_eq!((counts.updates, counts.unchecked_updates), (1, 1));
    trimmed(&["0 r1 0..1 @0 whole k=5", "0 r1 0..2 @2 k=6"]).gives(R1);
    trimmed(&["0 r1 0..1 @0 whole k=5", "0 r2 0..2 @2 k=6"]).gives("fail, watch-state -");
}

#[test]
fn a_replica_may_lack_the_service_but_not_all_of_them() {
    let run = ended(&["0 r1 0..1 @3 whole k=6 j=2"], true, |watched| watched.without_service.push("r2".into()));
    assert_says(&run.gives("pass").notes, "not compared");
    assert_says(
        &ended(&[], true, |watched| watched.first_replicas.clear()).gives("inconclusive").missing,
        "no replica",
    );
}

#[test]
fn the_delay_runs_from_an_answer_to_its_first_delivery_to_each_watcher_that_covers_it() {
    let all = [START, "0 r1 0..500 @0 k=5", "0 r1 0..6000 @2 k=6 j=2", "0 r1 0..99000 @3"];
    let of_j = ["1 r1 0..1 @-1 whole j*", "1 r1 0..9000 @2 j* j=2"];
    let delay = saw(&[&all[..], &of_j].concat()).gives("pass").delivery.unwrap();
    // The delays are 0, 4 and 3 microseconds, and 7 for the second watcher.
    assert_eq!((delay.count, delay.p50_us, delay.max_us), (4, 3.0, 7.0));
}
