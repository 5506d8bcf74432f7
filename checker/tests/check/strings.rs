//! Every rule on a string table, where a missing key, an empty string and two long strings must stay apart.

use kafkatable_checker::{Report, Rule};

use crate::scenario::{assert_says, first, log, strings};

const WRONG: &str = "fail, wrong-answer r1";
const AGAIN: &str = "fail, exactly-once r1, wrong-answer r1";
const LOST: &str = "fail, lost-write r1";

#[track_caller]
fn shown(report: &Report, rule: Rule) -> [&str; 2] {
    let finding = first(report, rule);
    [&finding.expected, &finding.observed]
}

/// Two strings that differ only beyond what a message shows.
fn long_pair() -> [String; 2] {
    ["1", "2"].map(|end| "é".repeat(5000) + end)
}

#[test]
fn a_lookup_shows_the_last_set_before_its_position() {
    let run = strings("a:1 k<old, a:2 k<new, b:1 k!, a:3 k<next")
        .rows("a:1 k<old r2 0..1 APPLIED @0, a:2 k<new r2 2..3 APPLIED @1, a:3 k<next r2 4..19 APPLIED @3");
    run.rows("b:1 k! r1 10..19 ='new @2").strict().gives("pass");
    run.rows("b:1 k! r1 10..19 ='next").gives(WRONG);
    let report = run.rows("b:1 k! r1 10..19 ='old").gives(WRONG);
    assert_eq!(
        first(&report, Rule::WrongAnswer).message,
        r#""r1" answered lookup "k" by "b":1 with "old"; the replay gives "new" at offset 2"#
    );
    assert_says(report.stories[0].nearby.iter().map(|near| &near.text), r#"set "new" → ok"#);
}

#[test]
fn a_missing_key_and_an_empty_string_differ() {
    for (write, right, wrong, texts) in
        [("k~", "missing", "'", ["missing", r#""""#]), ("k<", "'", "missing", [r#""""#, "missing"])]
    {
        let run = strings(&format!("a:1 k<x, a:2 {write}, b:1 k!")).rows(&format!("a:2 {write} r2 0..1 APPLIED"));
        run.rows(&format!("b:1 k! r1 2..9 ={right}")).gives("pass");
        let report = run.rows(&format!("b:1 k! r1 2..9 ={wrong}")).gives(WRONG);
        assert_eq!(shown(&report, Rule::WrongAnswer), texts);
        assert_says(&first(&report, Rule::WrongAnswer).cause, "a missing key and an empty string");
    }
}

#[test]
fn a_key_that_was_never_set_is_missing_and_digits_are_just_a_string() {
    strings("b:1 k!").rows("b:1 k! r1 0..9 =missing").gives("pass");
    for wrong in ["'", "'0", "'missing"] {
        strings("b:1 k!").rows(&format!("b:1 k! r1 0..9 ={wrong}")).gives(WRONG);
    }
    let run = strings("a:1 k<-1, b:1 k!");
    run.rows("b:1 k! r1 0..9 ='-1").gives("pass");
    run.rows("b:1 k! r1 0..9 ='-01").gives(WRONG);
}

#[test]
fn a_duplicate_set_or_remove_that_is_applied_again_breaks_exactly_once() {
    for (write, again) in [("k<x", "'x"), ("k~", "missing")] {
        let run = strings(&format!("a:1 {write}, b:1 k<y, a:1 {write}, b:2 k!, c:1 j<z"));
        run.rows("b:2 k! r1 0..9 ='y").strict().gives("pass");
        run.rows("b:2 k! r1 0..9 ='z").gives(WRONG);
        let report = run.rows(&format!("b:2 k! r1 0..9 ={again}")).gives(AGAIN);
        assert_says(&report.stories[0].finding.cause, "the duplicate at offset 2");
        run.state("r1", 4, &format!("k={again} j='z a:1 b:2 c:1")).gives("fail, exactly-once r1, replica-state r1");
    }
}

#[test]
fn a_duplicate_that_a_later_set_has_overwritten_explains_nothing() {
    strings("a:1 k<x, a:1 k<x, b:1 k<y, b:2 k!").rows("b:2 k! r1 0..9 ='x").gives(WRONG);
}

#[test]
fn a_retried_remove_gets_its_first_answer_again() {
    let run = strings("b:1 k<x, a:1 k~, a:1 k~").rows("a:1 k~ r2 0..9 timeout");
    run.rows("a:1 k~ r1 10..19 APPLIED @1").gives("pass");
    run.rows("a:1 k~ r1 10..19 NOT_FOUND @2").gives(AGAIN);
}

#[test]
fn a_remove_is_applied_exactly_if_its_key_is_there() {
    let run = strings("a:1 k~, a:2 k<, a:3 k~, a:4 k~");
    for (call, right, wrong) in [
        ("a:1 k~", "NOT_FOUND", "APPLIED"),
        ("a:2 k<", "APPLIED", "NOT_FOUND"),
        ("a:3 k~", "APPLIED", "NOT_FOUND"),
        ("a:4 k~", "NOT_FOUND", "APPLIED"),
    ] {
        run.rows(&format!("{call} r1 0..9 {right}")).gives("pass");
        let report = run.rows(&format!("{call} r1 0..9 {wrong}")).gives(WRONG);
        assert_eq!(shown(&report, Rule::WrongAnswer), [right, wrong]);
    }
}

#[test]
fn a_set_reaches_the_log_as_it_was_sent() {
    let [sent, altered] = long_pair();
    let row = format!("a:1 k<{sent} r1 0..9");
    strings(&format!("a:1 k<{sent}")).rows(&row).strict().gives("pass");
    for record in [&format!("k<{altered}"), &format!("j<{sent}"), "k<", "k~", "k!"] {
        strings(&format!("a:1 {record}")).rows(&row).gives("fail, unrequested-record r1");
    }
    let report = strings("a:1 k<y").rows("a:1 k<x r1 0..9").gives("fail, unrequested-record r1");
    assert_eq!(shown(&report, Rule::UnrequestedRecord), [r#"set "k" to "x" by "a":1"#, r#"set "k" to "y" by "a":1"#]);
}

#[test]
fn an_acknowledged_set_or_remove_must_be_in_the_log() {
    for (call, outcome) in [("a:1 k<x", "APPLIED"), ("a:1 k<", ""), ("a:1 k~", "NOT_FOUND")] {
        let row = format!("{call} r1 0..9 {outcome}");
        strings(call).rows(&row).gives("pass");
        strings("b:1 k<x").rows(&row).gives(LOST);
    }
}

#[test]
fn of_two_sets_under_one_xid_only_the_first_runs() {
    let run = strings("a:1 k<x, a:1 k<y");
    run.state("r1", 1, "k='x a:1").gives("pass, log-hygiene -");
    run.rows("a:1 k<x r2 0..9 APPLIED, a:1 k<y r1 0..9 STALE").strict().gives("pass");
    run.rows("a:1 k<x r2 0..9 APPLIED, a:1 k<y r1 0..9 APPLIED").gives(LOST);
}

#[test]
fn a_resent_lookup_shows_a_state_within_its_window() {
    let run = strings("a:1 k<1, a:2 k<2, g:1 k!, a:3 k~, a:4 k<")
        .rows("a:1 k<1 r2 0..1, a:2 k<2 r2 2..20, a:3 k~ r2 21..40, a:4 k< r2 41..50, g:1 k! r2 10..15 timeout");
    for right in ["='2", "='2 @2", "=missing", "=missing @3"] {
        run.rows(&format!("g:1 k! r1 16..30 {right}")).gives("pass");
    }
    for wrong in ["='1", "='", "='3", "='2 @3", "=missing @2"] {
        run.rows(&format!("g:1 k! r1 16..30 {wrong}")).gives(WRONG);
    }
}

#[test]
fn a_snapshot_or_a_state_holds_exactly_the_strings_of_the_replay() {
    let run = strings("a:1 k<x, a:2 e<, a:3 gone<x, a:4 gone~");
    run.snapshot("r1", 3, "k='x e=' a:4").state("r1", 3, "e=' k='x a:4").strict().gives("pass");
    for (wrong, key, texts) in [
        ("k='y e='", "k", [r#""x""#, r#""y""#]),
        ("e='", "k", [r#""x""#, "missing"]),
        ("k='x", "e", [r#""""#, "missing"]),
        ("k='x e=' gone='", "gone", ["missing", r#""""#]),
        ("k='x e=' gone='x", "gone", ["missing", r#""x""#]),
        ("k='x e=' extra='", "extra", ["missing", r#""""#]),
        ("k=' e='x", "k", [r#""x""#, r#""""#]),
    ] {
        run.state("r1", 3, &format!("{wrong} a:4")).gives("fail, replica-state r1");
        let report = run.snapshot("r1", 3, &format!("{wrong} a:4")).gives("fail, snapshot-state r1");
        assert_eq!(first(&report, Rule::SnapshotState).key.as_deref(), Some(key));
        assert_eq!(shown(&report, Rule::SnapshotState), texts);
    }
}

#[test]
fn long_strings_that_differ_only_at_their_ends_differ_and_read_differently() {
    let [right, wrong] = long_pair();
    let run = strings(&format!("a:1 k<{right}, a:2 k!")).rows(&format!("a:1 k<{right} r2 0..1"));
    let showing = |value: &str| {
        [
            (Rule::WrongAnswer, run.rows(&format!("a:2 k! r1 2..3 ='{value}"))),
            (Rule::SnapshotState, run.snapshot("r1", 0, &format!("k='{value} a:1"))),
            (Rule::ReplicaState, run.state("r1", 0, &format!("k='{value} a:1"))),
            (Rule::WatchState, run.saw(&[&format!("0 r1 0..1 @0 whole k='{value}")])),
        ]
    };
    showing(&right).iter().for_each(|(_, run)| _ = run.gives("pass"));
    for (rule, run) in showing(&wrong) {
        let report = run.gives(&format!("fail, {rule} r1"));
        let [expected, observed] = shown(&report, rule);
        assert!(expected != observed && expected.starts_with("\"éé") && observed.len() < 200, "{expected} {observed}");
    }
}

#[test]
fn a_trimmed_log_goes_on_from_the_strings_of_its_snapshot() {
    let run = strings("a:1 k<x, a:2 e<, a:3 k!, a:4 e~").own_snapshot("r2", 1, "k='x e=' a:2").without(0..2);
    run.rows("a:3 k! r1 0..1 ='x, a:4 e~ r1 2..3 APPLIED").gives("pass");
    run.rows("a:3 k! r1 0..1 =missing").gives(WRONG);
    run.rows("a:4 e~ r1 2..3 NOT_FOUND").gives(WRONG);
}

#[test]
fn the_author_of_a_wrong_string_is_blamed_for_its_victim() {
    let run = strings("a:1 k<x, a:2 k!").snapshot("r1", 0, "k='y a:1");
    run.rows("a:2 k! r2 0..9 ='y").gives("fail, wrong-answer r1, snapshot-state r1");
    run.rows("a:2 k! r2 0..9 ='z").gives("fail, snapshot-state r1, wrong-answer r2");
}

#[test]
fn a_watcher_is_told_of_a_removed_key() {
    let run = strings("a:1 k<x, a:2 k~").rows("a:2 k~ r2 0..9 APPLIED @1");
    let then = |update| run.saw(&["0 r1 0..1 @0 whole k='x", update]);
    then("0 r1 0..2 @1 k=missing").gives("pass");
    then("0 r1 0..2 @1 whole").gives("pass");
    for (update, observed) in [("0 r1 0..2 @1", r#""x""#), ("0 r1 0..2 @1 k='", r#""""#)] {
        assert_eq!(shown(&then(update).gives("fail, watch-state r1"), Rule::WatchState), ["missing", observed]);
    }
    then("scan r2 0..2 @1").gives("pass");
    then("scan r2 0..2 @1 k='").gives("fail, watch-state r2");
}

#[test]
fn a_record_for_the_other_kind_of_table_is_junk() {
    strings("a:1 k+5, a:1 k<x").rows("a:1 k<x r1 0..9 APPLIED @1").gives("pass, log-hygiene -");
    log("a:1 k<x, a:1 k+5").rows("a:1 k+5 r1 0..9 APPLIED =5 @1").gives("pass, log-hygiene -");
}

#[test]
fn a_row_for_the_other_kind_of_table_is_an_error_that_names_it() {
    for (run, problem) in [
        (strings("").rows("a:1 k<x r1 0..1, a:2 k? r1 2..3 =0"), "it has a get, but the table holds strings"),
        (log("").rows("a:1 k+1 r1 0..1, a:2 k<x r1 2..3"), "it has a set, but the table holds counters"),
    ] {
        let table = run.whole();
        let error = table.check_against(&mut table.logs()).err().unwrap().to_string();
        ["history-0.csv", "row 3", problem].iter().for_each(|part| assert_says([&error], part));
    }
}
