//! `wrong-answer` where the operation ran, `STALE`, `negative-value` and `exactly-once`.

use kafkatable_checker::Rule;

use crate::scenario::{Scenario, assert_says, first, log};

const WRONG: &str = "fail, wrong-answer r1";

#[test]
fn a_get_shows_the_value_at_its_position() {
    let run = log("a:1 k+5, b:1 k?, a:2 k+1");
    run.rows("b:1 k? r1 0..9 =5").gives("pass");
    run.rows("b:1 k? r1 0..9 =0").gives(WRONG);
    let report = run.rows("b:1 k? r1 0..9 =6").gives(WRONG);
    let wrong = first(&report, Rule::WrongAnswer);
    assert_eq!(wrong.xid().unwrap().to_string(), "b:1");
    assert_eq!((wrong.offset, &*wrong.expected, &*wrong.observed), (Some(1), "5", "6"));
}

#[test]
fn each_field_of_an_incs_answer_must_be_right_and_an_empty_one_claims_nothing() {
    let run = log("b:1 k+2, a:1 k+5");
    for right in ["APPLIED =7 @1", "", "UNSPECIFIED", "=7", "@1"] {
        run.rows(&format!("a:1 k+5 r1 0..9 {right}")).gives("pass");
    }
    for wrong in ["BELOW_ZERO =7 @1", "OVERFLOW", "APPLIED =5 @1", "APPLIED =7 @0", "=2", "@2"] {
        run.rows(&format!("a:1 k+5 r1 0..9 {wrong}")).gives(WRONG);
    }
}

#[test]
fn an_inc_is_refused_exactly_beyond_the_limits() {
    let run = log("a:1 k+2147483647, a:2 k+1, a:3 k-2147483648, a:4 k-2147483647");
    run.rows("a:1 k+2147483647 r1 0..1 APPLIED, a:2 k+1 r1 2..3 OVERFLOW =2147483647")
        .rows("a:3 k-2147483648 r1 4..5 BELOW_ZERO =2147483647, a:4 k-2147483647 r1 6..7 APPLIED =0")
        .gives("pass");
    run.rows("a:2 k+1 r1 2..3 APPLIED").gives(WRONG);
    run.rows("a:4 k-2147483647 r1 6..7 BELOW_ZERO").gives(WRONG);
}

#[test]
fn a_first_counter_may_be_anything_and_gets_and_refusals_use_theirs_up() {
    let run = log("a:-2147483648 k+1, a:0 k?, a:0 k+10, a:7 k-9, a:6 k+100, b:1 k?");
    run.rows("b:1 k? r1 0..9 =1").gives("pass, log-hygiene -");
    run.rows("b:1 k? r1 0..9 =0").gives("fail, log-hygiene -, wrong-answer r1");
}

#[test]
fn a_retried_inc_gets_its_first_answer_again() {
    let run = log("a:1 k+5, b:1 k+1, a:1 k+5").rows("a:1 k+5 r2 0..9 APPLIED =5 @0");
    run.rows("a:1 k+5 r1 10..19 APPLIED =5 @0").gives("pass");
    run.rows("a:1 k+5 r1 10..19 APPLIED =6 @0").gives(WRONG);
}

#[test]
fn stale_is_right_only_once_a_higher_counter_has_begun_and_runs() {
    let run = log("a:1 k+5, a:2 k+1").rows("a:1 k+5 r2 0..9 timeout, a:1 k+5 r1 10..19 STALE");
    run.rows("a:2 k+1 r2 18..29").gives("pass");
    run.rows("a:2 k+1 r2 20..29").gives(WRONG);
    log("a:1 k+5").rows("a:1 k+5 r1 10..19 STALE, a:2 k+1 r2 0..9 timeout").gives(WRONG);
    log("").rows("a:1 k+5 r1 10..19 STALE").gives(WRONG);
}

#[test]
fn stale_is_right_for_the_loser_of_an_xid_only() {
    let run = log("a:1 k+5, a:1 k+6");
    run.rows("a:1 k+5 r2 0..9 APPLIED, a:1 k+6 r1 0..9 STALE").strict().gives("pass");
    run.rows("a:1 k+5 r1 0..9 STALE, a:1 k+6 r2 0..9 STALE").gives(WRONG);
}

#[test]
fn the_offset_of_a_stale_answer_lies_where_its_counter_was_used_up() {
    let run = log("b:1 k+1, a:2 k+1").rows("a:2 k+1 r2 0..9");
    run.rows("a:1 k+5 r1 10..19 STALE @1").gives("pass");
    run.rows("a:1 k+5 r1 10..19 STALE @0").gives(WRONG);
    run.rows("a:1 k+5 r1 10..19 STALE @2").gives(WRONG);
}

#[test]
fn stale_is_not_called_wrong_where_the_overtaker_may_lie_beyond_an_open_log() {
    let rows = "a:1 k+5 r2 0..9 APPLIED, a:2 k+1 r2 10..19 timeout, a:1 k+5 r1 20..29 STALE";
    log("a:1 k+5").rows(rows).open().gives("inconclusive");
    log("a:1 k+5, b:1 k?").rows(rows).rows("b:1 k? r2 30..39 =5").open().gives(WRONG);
}

#[test]
fn a_negative_value_fails_wherever_it_shows() {
    let run = log("a:1 k-1, a:2 k?");
    run.rows("a:2 k? r1 0..9 =0").snapshot("r1", 1, "a:2").state("r1", 1, "a:2").gives("pass");
    run.rows("a:2 k? r1 0..9 =-1").gives("fail, negative-value r1, wrong-answer r1");
    run.snapshot("r1", 1, "k=-1 a:2").gives("fail, negative-value r1, snapshot-state r1");
    run.state("r1", 1, "k=-1 a:2").gives("fail, negative-value r1, replica-state r1");
    run.rows("a:1 k-1 r1 0..9 =-1").without(0..1).gives("fail, negative-value r1");
}

#[test]
fn a_value_that_a_duplicate_explains_breaks_exactly_once() {
    let run = log("a:1 k+5, a:1 k+5, b:1 k?");
    run.rows("b:1 k? r1 0..9 =5").strict().gives("pass");
    run.rows("b:1 k? r1 0..9 =9").gives(WRONG);
    run.snapshot("r1", 2, "k=10 a:1 b:1").gives("fail, exactly-once r1, snapshot-state r1");
    run.state("r1", 2, "k=10 a:1 b:1").gives("fail, exactly-once r1, replica-state r1");
    run.rows("a:1 k+5 r2 0..9 timeout, a:1 k+5 r1 10..19 APPLIED =10 @1")
        .gives("fail, exactly-once r1, wrong-answer r1");
    let report = run.rows("b:1 k? r1 0..9 =10").gives("fail, exactly-once r1, wrong-answer r1");
    assert_says(&report.stories[0].finding.cause, "the duplicate at offset 1");
}

#[test]
fn exactly_once_compares_only_duplicate_writes_after_which_a_value_was_seen() {
    let compared = |run: Scenario| run.gives("pass").compared[&Rule::ExactlyOnce];
    assert_eq!(compared(log("a:1 k+5, b:1 k?, b:1 k?").rows("b:1 k? r1 0..9 =5").state("r1", 2, "k=5 a:1 b:1")), 0);
    let run = log("a:1 k+5, a:1 k+5, b:1 k?, a:1 k+5, b:2 j?").rows("a:1 k+5 r1 0..9, b:2 j? r1 20..29 =0");
    assert_eq!(compared(run.clone()), 0);
    assert_eq!(compared(run.rows("b:1 k? r1 10..19 =5")), 1);
    assert_eq!(compared(run.state("r1", 2, "k=5 a:1 b:1")), 1);
    assert_eq!(compared(run.rows("b:1 k? r1 10..19 =5").state("r1", 3, "k=5 a:1 b:1")), 2);
}

#[test]
fn a_counter_that_goes_back_breaks_exactly_once() {
    let run = log("a:1 k+5, a:2 k+1, b:1 k?").snapshot("r1", 1, "k=6 a:2");
    run.state("r1", 2, "k=6 a:2 b:1").gives("pass");
    run.state("r1", 2, "k=6 a:1 b:1").gives("fail, exactly-once r1, replica-state r1");
    run.state("r1", 2, "k=6 b:1").gives("fail, exactly-once r1, replica-state r1");
}
