//! A table in shards: each is judged by itself, and `wrong-shard` keeps them apart.

use kafkatable_checker::{Counts, Error, Options, Rule, check};
use kafkatable_protocol::{Kind, Shards};
use kafkatable_runfolder::faults::{BROKER, Fault, JUNK};

use crate::scenario::{Scenario, Table, assert_says, first, keys_in, log, strings};

/// Puts a key of each of three shards for `#1`, `#2` and `#3`.
fn keyed(text: &str) -> String {
    Shards::new(3).unwrap().all().fold(text.to_owned(), |text, shard| {
        text.replace(&format!("#{}", shard.number()), &keys_in(shard).next().unwrap())
    })
}

fn shard(records: &str, rows: &str) -> Scenario {
    log(&keyed(records)).rows(&keyed(rows))
}

/// Client `a` goes round the shards. Shard N is served by replica rN.
fn right() -> Table {
    Table::of([
        shard("a:1 #1+1, a:4 #1?", "a:1 #1+1 r1 0..1 APPLIED =1 @0, a:4 #1? r1 6..7 =1 @1"),
        shard("a:2 #2+2", "a:2 #2+2 r2 2..3 APPLIED =2 @0"),
        shard("a:3 #3+3, a:5 #3+1", "a:3 #3+3 r3 4..5 APPLIED =3 @0, a:5 #3+1 r3 8..9 APPLIED =4 @1"),
    ])
    .change(1, Scenario::strict)
}

#[test]
fn right_shards_pass_with_counts_that_add_up() {
    let report = right()
        .change(1, |run| run.snapshot("r1", 0, &keyed("#1=1 a:1")).state("r1", 1, &keyed("#1=1 a:4")))
        .change(2, |run| run.state("r2", 0, &keyed("#2=2 a:2")).saw(&[&keyed("0 r2 0..9 @0 whole #2=2")]))
        .change(3, |run| {
            let deliveries = ["0 r3 0..9 @0 whole #3=3", "scan r3 10..11 @1 #3=4"].map(keyed);
            run.snapshot("r3", 1, &keyed("#3=4 a:5")).saw(&[&deliveries[0], &deliveries[1]])
        })
        .gives("pass");
    let Counts { records, answers, snapshots, states, replicas, updates, scans, .. } = report.counts;
    assert_eq!([records, answers, snapshots, states, replicas, updates, scans], [5, 5, 2, 2, 2, 2, 1]);
    assert_eq!([Rule::WrongShard, Rule::WatchState].map(|rule| report.compared[&rule]), [5, 3]);
}

#[test]
fn a_shard_holds_only_its_own_keys_and_counters() {
    right().change(2, |run| run.state("r2", 0, &keyed("#2=2 a:2"))).gives("pass");
    for wrong in ["#1=1 #2=2 a:2", "#2=2 a:5"] {
        right().change(2, |run| run.state("r2", 0, &keyed(wrong))).gives("fail, replica-state r2");
    }
}

#[test]
fn a_counter_is_used_up_only_within_its_shard() {
    let then = |records, row| Table::of([shard("a:2 #1+1", "a:2 #1+1 r1 0..1"), shard(records, row), log("")]);
    then("a:1 #2+5", "a:1 #2+5 r2 2..3 APPLIED =5").gives("pass");
    then("a:2 #2+5", "a:2 #2+5 r2 2..3 APPLIED =5").gives("pass");
    then("", "a:1 #2+5 r2 2..3 STALE").gives("fail, wrong-answer r2");
    then("", "a:1 #2+5 r2 2..3").gives("fail, lost-write r2");
}

#[test]
fn a_record_in_the_wrong_shard_is_laid_to_the_replica_that_took_it() {
    let taken = |rows| right().change(2, |_| shard("a:2 #2+2, b:1 #3+7", "a:2 #2+2 r2 2..3").rows(&keyed(rows)));
    let report = taken("b:1 #3+7 r2 20..29 APPLIED").gives("fail, wrong-shard r2, lost-write r2");
    let finding = first(&report, Rule::WrongShard);
    assert_eq!((finding.offset, &*finding.expected, &*finding.observed), (Some(1), "shard 3/3", "shard 2/3"));
    assert_eq!(report.stories.iter().map(|story| story.rule).collect::<Vec<_>>(), [Rule::WrongShard]);
    taken("b:1 #3+7 r3 20..21 timeout, b:1 #3+7 r2 22..23 timeout").gives("fail, wrong-shard r2");
}

#[test]
fn a_record_in_the_wrong_shard_is_laid_to_nobody_if_its_writer_is_in_doubt() {
    let taken = |rows| right().change(2, |_| shard("a:2 #2+2, b:1 #3?", "a:2 #2+2 r2 2..3").rows(&keyed(rows)));
    taken("").gives("fail, wrong-shard -");
    taken("b:1 #3? r3 20..21 timeout").gives("fail, wrong-shard -");
    taken("a:2 #2+2 r4 4..5, b:1 #3? r2 20..21 timeout, b:1 #3? r4 22..23 timeout").gives("fail, wrong-shard -");
}

#[test]
fn a_set_in_the_wrong_shard_fails_an_audit_without_a_history() {
    let audit = |key: &str| {
        let holder = strings(&keyed(&format!("a:1 {key}<x"))).snapshot("r1", 0, &keyed(&format!("{key}='x a:1")));
        Table::of([holder, strings(""), strings("")])
    };
    audit("#1").gives("pass");
    audit("#2").gives("fail, wrong-shard -");
}

#[test]
fn real_time_order_holds_within_a_shard_and_offsets_of_two_are_never_compared() {
    let earlier = shard("b:1 #1+1, b:2 #1+1, b:3 #1+1", "b:3 #1+1 r1 0..1 APPLIED =3 @2");
    let later = |records| Table::of([earlier.clone(), log(""), shard(records, "a:1 #3+1 r3 2..3, c:1 #3+1 r4 4..5")]);
    later("a:1 #3+1, c:1 #3+1").gives("pass");
    let report = later("c:1 #3+1, a:1 #3+1").gives("fail, real-time-order r3");
    for finding in [first(&report, Rule::RealTimeOrder), &report.stories[0].finding] {
        assert!(finding.message.starts_with(r#"shard 3/3: "r3" answered"#), "{}", finding.message);
    }
}

#[test]
fn findings_of_several_shards_are_all_kept() {
    let wrong =
        |number: usize, replica: &str| shard(&format!("a:1 #{number}?"), &format!("a:1 #{number}? {replica} 0..1 =9"));
    let table = Table::of([wrong(1, "r1"), wrong(2, "r2"), wrong(3, "r1")]);
    let report = table.gives("fail, wrong-answer r1, wrong-answer r2");
    assert_eq!((report.findings.count(Rule::WrongAnswer), report.stories.len()), (3, 2));
}

#[test]
fn a_shard_without_a_log_is_inconclusive_unless_it_was_left_out_on_purpose() {
    let lacking = Table { left_out: Some(2), ..right() };
    assert_eq!(lacking.gives("inconclusive").missing, ["there is no log of shard 2/3"]);
    let report = Table { is_partial: true, ..lacking.clone() }.gives("pass");
    assert_says(&report.notes, "shard 2/3 was not checked");
    assert_eq!(report.counts.answers, 4);
    lacking.change(3, |run| run.rows(&keyed("b:1 #3+1 r3 20..21"))).gives("fail, lost-write r3");
}

#[test]
fn a_shard_without_keys_passes_but_not_a_check_of_such_shards_alone() {
    let table = right().change(2, |_| log("")).change(3, |_| log(""));
    table.gives("pass");
    assert_says(&Table { left_out: Some(1), is_partial: true, ..table }.gives("inconclusive").missing, "no answer");
}

#[test]
fn each_shards_log_must_reach_its_own_end() {
    let report = right().change(2, |run| run.with(|run| run.noted.log_end_after = Some(2))).gives("inconclusive");
    assert_eq!(report.missing, ["shard 2/3: offsets 1 to 1 of the log are missing"]);
}

#[test]
fn junk_that_was_planted_in_one_shard_excuses_none_in_another() {
    for target in ["log", BROKER] {
        let planted = Fault { fault: JUNK.into(), target: target.into(), offset: Some(0), ..Fault::default() };
        let table = right().change(2, |_| log("junk").with(|run| run.faults.push(planted)));
        table.gives("pass");
        let report = table.change(3, |_| log("junk")).gives("fail, log-hygiene -");
        assert_eq!(report.findings.count(Rule::LogHygiene), 1);
        assert_says([&first(&report, Rule::LogHygiene).message], "shard 3/3: ");
    }
}

#[test]
fn a_run_of_another_shape_is_an_error() {
    let of_strings = right().change(1, |run| run.with(|run| run.run.kind = Kind::Strings));
    for (other, shape) in [
        (log("").whole(), "counters without shards"),
        (Table::of(vec![log(""); 4]), "counters in 4 shards"),
        (of_strings, "strings in 3 shards"),
    ] {
        let error = other.check_against(&mut right().logs()).err().unwrap().to_string();
        assert_eq!(error, format!("a run.json is of a table of {shape}, but the log is of counters in 3 shards"));
    }
}

#[test]
fn a_state_or_a_watch_of_another_shape_is_an_error() {
    for (run, source) in [(log("").state("r1", -1, ""), "r1.pb"), (log("").saw(&[]), "a watched.pb")] {
        let folder = tempfile::tempdir().unwrap();
        let mut evidence = run.whole().evidence(folder.path());
        evidence.runs.clear();
        let result = check(&evidence, &mut right().logs(), &Options::default());
        assert!(matches!(result, Err(Error::OtherTable { what, .. }) if what == source));
    }
}
