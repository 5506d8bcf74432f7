//! Numbers at their limits, and inputs on which a careless checker takes quadratic time.

use std::time::{Duration, Instant};

use kafkatable_checker::{Rule, Verdict};
use kafkatable_protocol::{Answer, Op, Outcome, Value};
use kafkatable_runfolder::{Cluster, Healed};

use crate::scenario::{Call, HistoryRow, header, log, summary};

const LIMITS: [i64; 4] = [i64::MIN, -2, i64::MAX - 1, i64::MAX];

#[test]
fn an_answer_with_an_absurd_offset_fails() {
    let run = log("a:1 k+5, a:2 k?").snapshot("r2", 0, "k=9 a:1");
    for offset in LIMITS {
        for row in ["a:1 k+5 r1 0..9", "a:1 k+5 r1 0..9 STALE", "a:2 k? r1 0..9 =5", "b:1 k+1 r1 0..9 APPLIED"] {
            let report = run.rows(&format!("{row} @{offset}")).check_in_memory();
            assert!(report.findings.iter().any(|(_, replica, _)| replica == Some("r1")), "{row} @{offset}");
        }
    }
}

#[test]
fn a_snapshot_or_a_state_with_absurd_offsets_fails() {
    let run = log("a:1 k+5").snapshot("r2", 0, "k=5 a:1").every(None);
    for (offset, other) in LIMITS.into_iter().flat_map(|offset| LIMITS.map(|other| (offset, other))) {
        let headers = [(other, None), (0, None), (-1, None), (other, Some(other))]
            .map(|(entry, every)| header("r1", offset, entry, every));
        let run = headers.iter().fold(run.state("r3", offset, "k=5"), |run, header| run.snapshot_as(header, "k=5"));
        assert_eq!(run.check_in_memory().verdict, Verdict::Fail);
    }
}

#[test]
fn times_at_the_limits_are_still_ordered() {
    let [min, _, late, max] = LIMITS;
    let rows = format!("a:1 k+5 r1 {min}..{min}, b:2147483647 k+1 r2 {late}..{max}, g:1 j? r2 {min}..{max} =0");
    log("a:1 k+5, b:2147483647 k+1").rows(&rows).gives("pass");
    log("b:2147483647 k+1, a:1 k+5").rows(&rows).gives("fail, real-time-order r1");
}

#[test]
fn absurd_numbers_in_run_json_blame_nobody() {
    let run = log("a:1 k+5").rows("a:1 k+5 r1 0..9").snapshot("r1", 0, "k=5 a:1").state("r1", 0, "k=5 a:1");
    run.every(Some(0)).strict().gives("pass");
    let healed = Healed { final_log_end: i64::MIN, ..Healed::default() };
    let cluster = Cluster { replicas: vec!["r1".into()], healed: Some(healed), ..Cluster::default() };
    run.with(|run| run.noted.cluster = Some(cluster)).gives("pass");
    run.with(|run| run.noted.log_end_after = Some(i64::MAX)).gives("inconclusive");
    run.with(|run| run.noted.log_end_before = Some(i64::MAX)).gives("inconclusive");
}

/// A client that forgets to raise its counter sends everything under one xid.
#[test]
fn a_long_history_under_one_xid_takes_linear_time() {
    const ROWS: i32 = 60_000;
    let call = |op| Call { client: "a".into(), counter: 1, key: "k".into(), op };
    let row = |number: i32| {
        let (op, answer) = match number % 2 {
            0 => (Op::Get, Answer::read(Value::Count(0), None)),
            _ => (Op::Inc(number), Answer { outcome: Outcome::Stale, ..Answer::default() }),
        };
        let time_ns = i64::from(number)..i64::from(number) + 1;
        HistoryRow { call: call(op), replica: "r1".into(), planned_ns: None, time_ns, result: Ok(answer) }
    };
    let mut run = log("");
    run.files.push((0..ROWS).map(row).collect());
    run.records = run.files[0].iter().map(|row| row.call.request().to_record()).collect();
    let changed = run.with(|run| run.records.extend((1..ROWS).map(|n| call(Op::Inc(-n)).request().to_record())));

    let start = Instant::now();
    assert_eq!(summary(&run.check_in_memory()), "pass");
    assert_eq!(changed.check_in_memory().findings.count(Rule::UnrequestedRecord), ROWS as u64 - 1);
    // Linear time is well under a second, and quadratic time is minutes.
    assert!(start.elapsed() < Duration::from_secs(15), "{:?}", start.elapsed());
}
