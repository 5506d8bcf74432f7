//! Gets that were resent or did not run.

use crate::scenario::{Scenario, log};

const WRONG: &str = "fail, wrong-answer r1";

/// Asserts that `row` passes with exactly the values in `right`.
#[track_caller]
fn may_show(run: &Scenario, row: &str, right: &[i32]) {
    for value in 0..=5 {
        run.rows(&format!("{row} ={value}")).gives(if right.contains(&value) { "pass" } else { WRONG });
    }
}

#[test]
fn a_resent_get_shows_a_state_from_its_own_position_to_before_the_next_to_begin() {
    let run = log("a:1 k+1, a:2 k+1, g:1 k?, a:3 k+1, a:4 k+1")
        .rows("a:1 k+1 r2 0..1, a:2 k+1 r2 2..20, a:3 k+1 r2 21..40, a:4 k+1 r2 41..50, g:1 k? r2 10..15 timeout");
    may_show(&run, "g:1 k? r1 16..30", &[2, 3]);
}

#[test]
fn a_get_that_did_not_run_shows_a_state_from_the_last_answered_before_it_began() {
    let run = log("a:1 k+1, a:2 k+1, a:3 k+1, a:4 k+1")
        .rows("a:1 k+1 r2 0..1, a:2 k+1 r2 2..9, a:3 k+1 r2 10..19, a:4 k+1 r2 20..29");
    may_show(&run, "g:1 k? r1 10..19", &[2, 3]);
    may_show(&run, "g:1 k? r1 9..20", &[1, 2, 3, 4]);
}

#[test]
fn a_window_opens_with_the_first_attempt() {
    let run = log("a:1 k+1, a:2 k+1").rows("a:1 k+1 r2 0..1, g:1 k? r2 2..3 timeout, a:2 k+1 r2 4..5");
    may_show(&run, "g:1 k? r1 6..7", &[1, 2]);
}

#[test]
fn an_unanswered_inc_ends_a_window_but_does_not_start_one() {
    let run = log("a:1 k+1, b:1 k+1").rows("a:1 k+1 r2 0..1 timeout, b:1 k+1 r2 20..21 timeout");
    may_show(&run, "g:1 k? r1 10..19", &[0, 1]);
}

#[test]
fn a_read_may_not_go_back_behind_an_earlier_one() {
    let run = log("a:1 k+1, a:2 k+1, a:3 k+1").rows("g:1 k? r2 0..9 =2");
    may_show(&run, "h:1 k? r1 10..19", &[2, 3]);
    may_show(&run, "h:1 k? r1 5..19", &[0, 1, 2, 3]);
}

#[test]
fn a_read_of_one_key_holds_back_later_reads_of_another() {
    may_show(&log("a:1 k+1, a:2 j+1, a:3 k+1").rows("g:1 j? r2 0..9 =1"), "h:1 k? r1 10..19", &[1, 2]);
}

#[test]
fn a_read_counts_at_the_earliest_offset_that_matches() {
    may_show(&log("a:1 k+1, a:2 k+1, a:3 k+1, a:4 k-1").rows("g:1 k? r2 0..9 =2"), "h:1 k? r1 10..19", &[2, 3]);
}

#[test]
fn a_get_under_a_used_counter_may_lag_back_to_its_own_position() {
    let run = log("a:1 k+1, g:5 k+1, a:2 k+1").rows("a:1 k+1 r2 0..1, g:5 k+1 r2 2..3, a:2 k+1 r2 4..5");
    may_show(&run, "g:4 k? r1 10..19", &[2, 3]);
    may_show(&run, "g:5 k? r1 10..19", &[2, 3]);
    may_show(&run, "g:6 k? r1 10..19", &[3]);
}

#[test]
fn a_gets_offset_must_be_one_at_which_its_value_is_right() {
    let run = log("a:1 k+1, g:1 k?, a:2 k+1").rows("g:1 k? r2 0..9 timeout");
    for right in ["=1 @1", "=2 @2"] {
        run.rows(&format!("g:1 k? r1 10..19 {right}")).gives("pass");
    }
    for wrong in ["=1 @2", "=2 @1", "=2 @3", "=1 @-2"] {
        run.rows(&format!("g:1 k? r1 10..19 {wrong}")).gives(WRONG);
    }
    log("a:1 k+1, g:1 k?, a:2 k+1").rows("g:1 k? r1 0..9 =1 @2").gives(WRONG);
}

#[test]
fn a_gets_offset_lies_in_its_window_even_where_its_value_is_right_before_that() {
    let run = log("a:1 k+1, a:2 j+1, g:1 k?, a:3 j+1").rows("a:2 j+1 r2 0..1");
    for (row, right) in [("g:1 k? r1 10..19", 2), ("h:1 k? r1 10..19", 1)] {
        for offset in 0..=3 {
            run.rows(&format!("{row} =1 @{offset}")).gives(if offset >= right { "pass" } else { WRONG });
        }
    }
    run.rows("g:1 k? r2 2..9 timeout, g:1 k? r1 10..19 =1 @1").gives(WRONG);
}

#[test]
fn a_window_that_reaches_past_an_open_log_proves_nothing_wrong() {
    let run = log("a:1 k+1, a:2 k+1").rows("a:1 k+1 r2 0..1").open();
    run.rows("g:1 k? r1 2..9 =2").gives("pass");
    run.rows("g:1 k? r1 2..9 =7").gives("inconclusive");
    run.rows("g:1 k? r1 2..9 =7, a:2 k+1 r2 10..19").gives(WRONG);
}

#[test]
fn a_window_across_a_hole_proves_nothing_wrong() {
    let run = log("a:1 k+1, a:2 k+1, a:3 k+1").snapshot("r2", 2, "k=3 a:3").rows("g:1 k? r1 0..9 =7");
    run.gives(WRONG);
    run.without(1..2).gives("inconclusive");
}

#[test]
fn another_files_clock_does_not_narrow_a_window() {
    let run = log("a:1 k+1, a:2 k+1").rows("a:1 k+1 r2 0..1, a:2 k+1 r2 20..21");
    may_show(&run, "g:1 k? r1 10..11", &[1]);
    may_show(&run.file(""), "g:1 k? r1 10..11", &[0, 1, 2]);
}
