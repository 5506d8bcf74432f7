//! Missing evidence, `log-hygiene`, and what `--strict` and `--allow` make of findings.

use kafkatable_checker::{Options, Rule, Verdict, check};
use kafkatable_runfolder::faults::{Fault, JUNK};

use crate::scenario::{NO_LOGS, assert_says, first, log};

#[test]
fn a_check_that_compared_nothing_is_inconclusive() {
    assert_says(&log("").gives("inconclusive").missing, "nothing was compared");
    log("a:1 k+5").gives("inconclusive");
    log("a:1 k+5").snapshot("initializer", -1, "").gives("inconclusive");
    log("a:1 k+5, a:2 k+1").snapshot("r1", 0, "k=5 a:1").without(0..1).gives("inconclusive");
    let run = log("a:1 k+5").snapshot("r1", 0, "k=5 a:1");
    run.gives("pass");
    assert_says(&run.rows("a:1 k+5 r1 0..9 timeout").gives("inconclusive").missing, "no answer");
}

#[test]
fn without_a_log_a_run_is_unchecked() {
    let folder = tempfile::tempdir().unwrap();
    let evidence = log("").rows("a:1 k+5 r1 0..9").whole().evidence(folder.path());
    assert_eq!(check(&evidence, &mut { NO_LOGS }, &Options::default()).unwrap().verdict, Verdict::Unchecked);
}

#[test]
fn a_trimmed_log_is_checked_from_its_snapshot_on() {
    let run = log("a:1 k+5, a:2 k+1, a:3 k?").own_snapshot("r2", 1, "k=6 a:2").without(0..1);
    run.rows("a:3 k? r1 20..29 =6").gives("pass");
    run.rows("a:3 k? r1 20..29 =1").gives("fail, wrong-answer r1");
    run.rows("a:1 k+5 r1 0..9, a:3 k? r1 20..29 =6").gives("inconclusive");
    run.rows("b:1 k+5 r1 0..9, a:3 k? r1 20..29 =6").gives("fail, lost-write r1");
}

#[test]
fn a_difference_from_a_foreign_start_is_blamed_only_on_a_replica_that_has_agreed_with_it() {
    let run = log("a:1 k+5, a:2 k+1, a:3 k?, a:4 k?").snapshot("r2", 1, "k=6 a:2").without(0..1);
    run.rows("a:4 k? r1 20..29 =6").gives("pass");
    assert_says(&run.rows("a:4 k? r1 20..29 =1").gives("inconclusive").missing, "nothing confirms");
    run.rows("a:4 k? r2 20..29 =1").gives("fail, wrong-answer r2");
    run.state("r1", 2, "k=6 a:3").rows("a:4 k? r1 20..29 =1").gives("fail, wrong-answer r1");
    run.own_snapshot("r3", 2, "k=6 a:3").rows("a:4 k? r1 20..29 =1").gives("fail, wrong-answer r1");
}

#[test]
fn a_plainly_wrong_snapshot_is_not_the_one_to_start_from() {
    let run = log("a:1 k-5, a:2 k+1, a:3 k?").snapshot("r1", 0, "k=-5 a:1").snapshot("r2", 1, "k=1 a:2");
    run.rows("a:3 k? r2 0..9 =1").without(0..1).gives("fail, negative-value r1");
}

#[test]
fn a_hole_hides_only_what_lies_between_it_and_the_next_snapshot() {
    let run = log("a:1 k+5, a:2 k+1, a:3 k+1, a:4 k?").without(1..2).rows("a:2 k+1 r1 2..3 APPLIED =6 @1");
    assert_says(&run.rows("a:4 k? r1 6..7 =99").gives("inconclusive").missing, "offsets 1 to 1");
    run.rows("a:1 k+5 r1 0..1 =4").gives("fail, wrong-answer r1");
    let run = run.own_snapshot("r2", 2, "k=7 a:3");
    run.rows("a:4 k? r1 6..7 =7").gives("inconclusive");
    run.rows("a:4 k? r1 6..7 =99").gives("fail, wrong-answer r1");
}

#[test]
fn a_log_that_stops_short_of_the_runs_end_is_inconclusive() {
    let run = log("a:1 k+5").rows("a:1 k+5 r1 0..1, a:2 k+5 r1 2..3").with(|run| run.noted.log_end_after = Some(2));
    assert_says(&run.gives("inconclusive").missing, "offsets 1 to 1");
}

#[test]
fn xids_used_up_before_the_run_leave_it_inconclusive() {
    let run = log("a:1 k+5, a:2 k+1, a:3 k+1").with(|run| run.noted.log_end_before = Some(2)).strict();
    run.rows("a:3 k+1 r1 0..9 APPLIED =7").gives("pass");
    for row in ["a:1 k+5 r1 0..9", "a:1 k+9 r1 0..9 STALE", "a:0 k+9 r1 0..9", "a:2 k? r1 0..9 =6"] {
        assert_says(&run.rows(row).rows("a:3 k+1 r1 10..19").gives("inconclusive").missing, "used up");
    }
}

#[test]
fn junk_warns_unless_it_was_planted() {
    let run = log("junk, a:1 k+5").rows("a:1 k+5 r1 0..9 APPLIED =5 @1");
    assert_eq!(first(&run.gives("pass, log-hygiene -"), Rule::LogHygiene).offset, Some(0));
    let planted = |offset| Fault { fault: JUNK.into(), offset: Some(offset), ..Fault::default() };
    run.with(|run| run.faults.push(planted(0))).strict().gives("pass");
    run.with(|run| run.faults.push(planted(1))).strict().gives("fail, log-hygiene -");
}

#[test]
fn junk_in_the_snapshot_topic_warns() {
    log("a:1 k+5").rows("a:1 k+5 r1 0..9").with(|run| run.snapshots.push(vec![0xff])).gives("pass, log-hygiene -");
}

#[test]
fn a_reused_xid_warns_unless_the_history_shows_both_requests() {
    let run = log("a:1 k+5, a:1 k+6").snapshot("r1", 1, "k=5 a:1");
    run.gives("pass, log-hygiene -");
    run.rows("a:1 k+5 r1 0..9, a:1 k+6 r1 0..9").strict().gives("pass");
}

#[test]
fn allow_waives_one_rule_and_keeps_its_findings() {
    let run = log("junk, a:1 k?").rows("a:1 k? r1 0..9 =1");
    let allowing = |rules: &[Rule]| run.with(|run| run.policy.allow = rules.to_vec());
    allowing(&[Rule::WrongAnswer]).gives("pass, log-hygiene -, wrong-answer r1");
    allowing(&[Rule::LostWrite]).gives("fail, log-hygiene -, wrong-answer r1");
    allowing(&[Rule::WrongAnswer]).strict().gives("fail, log-hygiene -, wrong-answer r1");
    allowing(&[Rule::WrongAnswer, Rule::LogHygiene]).strict().gives("pass, log-hygiene -, wrong-answer r1");
}
