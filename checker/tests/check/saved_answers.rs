//! `saved-answer`.

use kafkatable_checker::Rule;

use crate::scenario::{Scenario, assert_says, first, header, log, strings};

const LOST: &str = "fail, saved-answer r1";
const A: &str = "a:1/k+5/APPLIED/=5/@0";
const B: &str = "b:1/k-9/BELOW_ZERO/=5/@1";

fn run() -> Scenario {
    log("a:1 k+5, b:1 k-9, c:1 k?, a:1 k+5")
}

fn sealed(run: &Scenario, author: &str, offset: i64, state: &str) -> Scenario {
    run.snapshot_as(&header(author, offset, offset, Some(1)), state)
}

/// Adds r1's snapshot of the last offset, with these entries for the two clients that write.
fn saving(run: &Scenario, a: &str, b: &str) -> Scenario {
    sealed(run, "r1", 3, &format!("k=5 {a} {b} c:1"))
}

#[test]
fn a_sealed_snapshot_holds_the_answer_to_each_clients_last_write() {
    assert_eq!(saving(&run(), A, B).strict().gives("pass").compared[&Rule::SavedAnswer], 1);
    for wrong in ["a:1/k+5/OVERFLOW/=5/@0", "a:1/k+5/APPLIED/=6/@0", "a:1/k+5/APPLIED/=5/@3", "a:1/k+6/APPLIED/=5/@0"] {
        saving(&run(), wrong, B).gives(LOST);
    }
    saving(&run(), "a:1", "b:1").gives(LOST);
    saving(&run(), A, "b:1").gives(LOST);
    let report = saving(&run(), "a:1", B).gives(LOST);
    let lacking = first(&report, Rule::SavedAnswer);
    assert_says([&lacking.message], r#"saves nothing as the last answer to client "a""#);
    assert_eq!(lacking.expected, "APPLIED with 5 at offset 0");
}

#[test]
fn the_answers_to_sets_and_removes_are_saved_too() {
    let run = strings("a:1 k<x, b:1 j~");
    sealed(&run, "r1", 1, "k='x a:1/k<x/APPLIED/@0 b:1/j~/NOT_FOUND/@1").gives("pass");
    sealed(&run, "r1", 1, "k='x a:1/k<x/APPLIED/@0 b:1/j~/APPLIED/@1").gives(LOST);
}

#[test]
fn answers_may_be_lacking_only_up_to_a_snapshot_that_had_none() {
    let mut abridged = header("r2", 0, 0, Some(1));
    abridged.seal.as_mut().unwrap().abridged = true;
    for run in [run().snapshot("java", 0, "k=5 a:1"), run().snapshot_as(&abridged, "k=5 a:1")] {
        saving(&run, A, B).gives("pass");
        saving(&run, "a:1", B).gives("pass");
        saving(&run, "a:1", "b:1").gives(LOST);
        saving(&run, "a:1/k+5/APPLIED/=6/@0", B).gives(LOST);
    }
    saving(&run(), "a:1", "b:1").with(|run| run.snapshots_start = 1).gives("pass");
}

#[test]
fn a_trimmed_log_takes_the_older_answers_from_the_snapshot_that_it_starts_with() {
    let from_ours = sealed(&run(), "r2", 0, &format!("k=5 {A}")).without(0..1);
    saving(&from_ours, A, B).gives("pass");
    saving(&from_ours, "a:1/k+5/APPLIED/=6/@0", B).gives(LOST);
    saving(&run().snapshot("java", 0, "k=5 a:1").without(0..1), A, B).gives("pass");
}

#[test]
fn a_replica_that_may_have_loaded_a_wrong_answer_is_not_blamed() {
    let wrong = "a:1/k+5/APPLIED/=6/@0";
    saving(&sealed(&run(), "r2", 0, &format!("k=5 {wrong}")), wrong, B).gives("fail, saved-answer r2");
}

#[test]
fn a_replica_of_ours_gives_a_retry_its_outcome_unless_it_may_have_lost_it() {
    let asked = run().rows("a:1 k+5 r2 0..9 APPLIED");
    let ours = saving(&asked, A, B);
    ours.rows("a:1 k+5 r1 10..19 APPLIED").gives("pass");
    ours.rows("a:1 k+5 r1 10..19").gives(LOST);
    ours.rows("a:1 k+5 r1 10..19").snapshot("java", 0, "k=5 a:1").gives("pass");
    ours.rows("b:1 k-9 r1 10..19").snapshot("java", 0, "k=5 a:1").gives(LOST);
    asked.rows("a:1 k+5 r1 10..19").gives("pass");
}
