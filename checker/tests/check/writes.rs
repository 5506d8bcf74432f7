//! `lost-write`, `real-time-order`, `unrequested-record`, `rejected-write` and the fates of unanswered operations.

use kafkatable_checker::{Report, Rule};
use kafkatable_runfolder::{Cluster, Healed};

use crate::scenario::{Scenario, first, log};

const LOST: &str = "fail, lost-write r1";
const EARLY: &str = "fail, real-time-order r1";

#[test]
fn an_acknowledged_inc_must_be_in_a_closed_log() {
    log("a:1 k+5").rows("a:1 k+5 r1 0..9").gives("pass");
    let run = log("b:1 k+5").rows("a:1 k+5 r1 0..9");
    assert_eq!(first(&run.gives(LOST), Rule::LostWrite).xid().unwrap().to_string(), "a:1");
    run.open().with(|run| run.is_live = true).gives(LOST);
}

#[test]
fn an_open_log_loses_an_inc_only_if_it_holds_an_operation_that_began_after_the_answer() {
    let run = log("b:1 k?").rows("a:1 k+5 r1 0..9").open();
    assert_eq!(run.rows("b:1 k? r2 9..19 =0").gives("inconclusive").counts.unchecked_answers, 1);
    run.rows("b:1 k? r2 10..19 =0").gives(LOST);
    run.file("b:1 k? r2 10..19 =0").gives("inconclusive");
}

#[test]
fn an_inc_is_excused_only_by_a_higher_counter_that_began_before_its_answer() {
    let run = log("a:2 k+1").rows("a:1 k+5 r1 0..9");
    run.rows("a:2 k+1 r2 8..19").gives("pass");
    run.rows("a:2 k+1 r2 9..19").gives(LOST);
    run.file("a:2 k+1 r2 10..19").gives("pass");
    run.gives("pass");
}

#[test]
fn any_higher_counter_that_ran_may_be_the_overtaker() {
    let absent = (2..9).map(|counter| format!("a:{counter} k+1 r2 0..1 timeout,")).collect::<String>();
    let run = log("a:9 k+1").rows("a:1 k+5 r1 0..9").rows(&absent);
    run.rows("a:9 k+1 r2 8..19").gives("pass");
    run.rows("a:9 k+1 r2 10..19").gives(LOST);
}

#[test]
fn an_answer_that_claims_to_have_run_is_never_excused() {
    for (winner, row) in [("a:2 k+1", "a:2 k+1 r2 0..5"), ("a:1 k+1", "a:1 k+1 r2 0..5")] {
        let run = log(&format!("{winner}, a:1 k+5")).rows(row);
        run.rows("a:1 k+5 r1 0..9").strict().gives("pass");
        for outcome in ["APPLIED", "BELOW_ZERO", "OVERFLOW"] {
            run.rows(&format!("a:1 k+5 r1 0..9 {outcome}")).gives(LOST);
            run.rows(&format!("a:1 k+5 r1 0..9 {outcome}")).open().gives(LOST);
        }
    }
}

#[test]
fn what_was_answered_before_another_began_comes_first_in_the_log() {
    let run = log("b:1 j+1, a:1 k+5").rows("a:1 k+5 r1 0..9");
    run.rows("b:1 j+1 r2 9..19").gives("pass");
    run.rows("b:1 j+1 r2 10..19").gives(EARLY);
    run.rows("b:1 j+1 r2 10..19 timeout").gives(EARLY);
    run.rows("b:1 j+1 r2 0..5 timeout, b:1 j+1 r2 10..19").gives("pass");
    log("b:1 j+1, a:1 k+5").rows("a:1 k+5 r1 0..9 timeout, b:1 j+1 r2 10..19").gives("pass");
}

#[test]
fn an_inc_cannot_lose_its_xid_to_a_request_that_began_after_its_answer() {
    for winner in ["a:1 k+4", "a:1 k+6"] {
        let run = log(winner).rows("a:1 k+5 r1 0..9");
        run.rows(&format!("{winner} r2 8..19")).gives("pass");
        run.rows(&format!("{winner} r2 10..19")).gives(EARLY);
    }
}

#[test]
fn times_of_different_files_are_never_compared() {
    let run = log("b:1 j+1, a:1 k+5").rows("a:1 k+5 r1 0..9");
    run.file("b:1 j+1 r2 10..19").gives("pass");
    run.rows("b:1 j+1 r2 10..19").file("b:1 j+1 r2 50..59 timeout").gives("pass");
    run.file("b:1 j+1 r2 10..19, a:1 k+5 r3 0..9").gives("fail, real-time-order r3");
}

#[test]
fn a_record_under_an_xid_of_the_history_must_match_a_row() {
    let rows = "a:1 k+5 r1 0..9";
    log("a:1 k+5, a:1 k+5, a:2 k+7, other:1 k+1").rows(rows).strict().gives("pass");
    for records in ["a:1 k+6", "a:1 j+5", "a:1 k?", "a:1 k+5, a:1 k+6", "a:1 k+5, a:2 k+1, a:1 k+6"] {
        log(records).rows(rows).gives("fail, unrequested-record r1");
    }
}

/// As `run` leaves it: nobody else has used the table.
fn exclusive(records: &str) -> Scenario {
    let healed = Some(Healed { probe_attempts: Some(0), ..Healed::default() });
    log(records).with(|run| run.noted.cluster = Some(Cluster { healed, ..Cluster::default() }))
}

const INVENTED: &str = "fail, unrequested-record -";

#[test]
fn in_a_run_every_write_that_ran_is_a_row() {
    let row = "a:1 k+5 r1 0..9";
    exclusive("a:1 k+5, a:1 k+5").rows(row).strict().gives("pass");
    for invented in ["r1:1 k+5", "r1:1 j+0", "r1:1 k-9", "a:2 k+5"] {
        let records = format!("a:1 k+5, {invented}");
        assert_eq!(first(&exclusive(&records).rows(row).gives(INVENTED), Rule::UnrequestedRecord).offset, Some(1));
        log(&records).rows(row).strict().gives("pass");
    }
    exclusive("a:1 k+5, p:1 k+1").rows(row).probe("p:1 k+1 r1 10..19").gives("pass");
    exclusive("a:1 k+5, b:1 k+1").rows(row).rows("b:1 k+1 r1 10..19 timeout").gives("pass");
}

#[test]
fn a_write_without_a_row_proves_nothing_after_the_run_or_if_rows_are_lacking() {
    let run = exclusive("a:1 k+5, b:1 k+1").rows("a:1 k+5 r1 0..9");
    run.gives(INVENTED);
    run.with(|run| run.noted.log_end_after = Some(1)).gives("pass");
    let older_format = |cluster: &mut Cluster| cluster.healed.as_mut().unwrap().probe_attempts = None;
    run.with(|run| older_format(run.noted.cluster.as_mut().unwrap())).gives("pass");

    let (table, folder) = (run.whole(), tempfile::tempdir().unwrap());
    let mut evidence = table.evidence(folder.path());
    evidence.histories[0].expected_rows = Some(2);
    let report = kafkatable_checker::check(&evidence, &mut table.logs(), &Default::default()).unwrap();
    assert_eq!(crate::scenario::summary(&report), "inconclusive");
}

#[test]
fn a_read_that_nobody_requested_is_legal_unless_it_uses_up_the_counter_of_a_request() {
    let mut run = exclusive("kafkatable/barrier:1 b?, a:1 k+5, kafkatable/barrier:1 b?, kafkatable/barrier:1 b?");
    // Field 15 is unknown, and differs from copy to copy.
    [0, 2, 3].into_iter().for_each(|offset| run.records[offset].extend([15 << 3, offset as u8]));
    run.rows("a:1 k+5 r1 0..9").strict().gives("pass");
    exclusive("a:2 k?, a:1 k+5").rows("a:1 k+5 r1 0..9").gives(INVENTED);
}

#[test]
fn copies_under_other_xids_are_laid_to_the_replica_that_alone_was_sent_many_of_them() {
    let copied = |count| {
        let records = (1..=count).map(|n| format!("a:{n} k+{n}, copy:{n} k+{n},")).collect::<String>();
        exclusive(&records).rows(&(1..=count).map(|n| format!("a:{n} k+{n} r2 {n}0..{n}9,")).collect::<String>())
    };
    copied(7).gives(INVENTED);
    copied(8).gives("fail, unrequested-record r2");
}

#[test]
fn a_write_that_got_only_final_errors_must_not_run() {
    let (rejected, other) = ("a:1 k+5 r1 0..9 invalid", "b:1 j? r2 0..9 =0");
    let report = log("b:1 j?").rows(other).rows(rejected).gives("pass");
    assert_eq!(report.compared[&Rule::RejectedWrite], 1);
    let run = log("b:1 j?, a:1 k+5").rows(other).rows(rejected);
    assert_eq!(first(&run.gives("fail, rejected-write r1"), Rule::RejectedWrite).offset, Some(1));
    run.rows("a:1 k+5 r2 10..19 invalid").gives("fail, rejected-write -");
    run.rows("a:1 k+5 r2 10..19 timeout").gives("pass");
    run.rows("a:1 k+5 r2 10..19").gives("pass");
    run.with(|run| run.noted.log_end_before = Some(2)).gives("inconclusive");
    log("b:1 j?, a:1 k?").rows(other).rows("a:1 k? r1 0..9 invalid").gives("pass");
}

fn fates(report: &Report) -> Vec<String> {
    let mut fates: Vec<_> = report.unanswered.iter().map(|open| format!("{} {}", open.xid, open.fate)).collect();
    fates.sort();
    fates
}

#[test]
fn each_unanswered_operation_gets_its_fate_from_the_log() {
    let run = log("a:1 k+5, b:1 k-9, c:1 k?, d:2 k+1, d:1 k+1")
        .rows("a:1 k+5 r1 0..9 timeout, b:1 k-9 r1 0..9 timeout, c:1 k? r1 0..9 timeout, d:1 k+1 r1 0..9 timeout")
        .rows("e:1 k+1 r1 0..9 timeout, d:2 k+1 r1 0..9 timeout, d:2 k+1 r2 10..19");
    let known =
        ["a:1 applied at offset 0", "b:1 refused at offset 1", "c:1 read at offset 2", "d:1 overtaken at offset 3"];
    assert_eq!(fates(&run.strict().gives("pass")), [&known[..], &["e:1 absent"]].concat());
    assert_eq!(fates(&run.open().gives("pass")), [&known[..], &["e:1 unknown"]].concat());
    assert_eq!(fates(&run.snapshot("r1", 0, "k=5 a:1").without(0..1).gives("pass"))[0], "a:1 unknown");
}
