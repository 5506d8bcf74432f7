//! The latency figures, against ones computed directly from the rows.

use std::collections::{BTreeMap, BTreeSet};

use kafkatable_checker::{Options, check};
use kafkatable_protocol::{Kind, Method};
use kafkatable_runfolder::latency::{Figures, Latency};
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::{
    scenario::{HistoryRow, NO_LOGS, Scenario, Table, log},
    simulator::{Settings, simulate, simulate_shards},
};

fn measure(run: &Table, has_run_json: bool) -> Latency {
    let folder = tempfile::tempdir().unwrap();
    let mut evidence = run.evidence(folder.path());
    evidence.histories.iter_mut().for_each(|file| file.run = file.run.filter(|_| has_run_json));
    let options = Options { latency_folder: Some(folder.path()), ..Options::default() };
    check(&evidence, &mut { NO_LOGS }, &options).unwrap().latency.unwrap()
}

fn total(run: &Scenario, has_run_json: bool) -> Figures {
    measure(&run.whole(), has_run_json).of_method(None).unwrap().0
}

/// Each operation's deciding row, and the time from its first attempt to that row's end.
fn operations(rows: &[HistoryRow]) -> Vec<(&HistoryRow, i64)> {
    let mut attempts = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| attempts.entry(&row.call).or_default().push(row));
    let operations = attempts.into_values().map(|rows| {
        let answer = rows.iter().filter(|row| row.result.is_ok()).min_by_key(|row| row.time_ns.end);
        let last = *answer.or(rows.iter().max_by_key(|row| row.time_ns.end)).unwrap();
        (last, last.time_ns.end - rows.iter().map(|row| row.time_ns.start).min().unwrap())
    });
    operations.collect()
}

#[test]
fn every_row_of_figures_equals_a_direct_computation() {
    figures_equal_a_direct_computation(Kind::Counters, 2);
    figures_equal_a_direct_computation(Kind::Strings, 3);
}

fn figures_equal_a_direct_computation(kind: Kind, methods: usize) {
    let mut run = simulate(1, Settings { steps: 40_000, clients: 4, is_unruly: true, kind, ..Settings::default() }).run;
    // Stretched over many of the timeline's seconds.
    run.files[0].iter_mut().for_each(|row| row.time_ns = row.time_ns.start * 300..row.time_ns.end * 300);
    run.files[0].shuffle(&mut StdRng::seed_from_u64(1));
    let (latency, operations) = (measure(&run.whole(), false), operations(&run.files[0]));
    assert!(operations.len() > 1000 && operations.len() + 300 < run.files[0].len());
    assert_eq!(latency.rows.len(), methods * 3 + methods + 1);
    for line in &latency.rows {
        let belongs = |row: &HistoryRow| {
            ["all", row.call.op.method().name()].contains(&line.op) && ["all", &*row.replica].contains(&&*line.replica)
        };
        let own = || operations.iter().filter(|(row, _)| belongs(row));
        let mut times: Vec<_> = own().map(|&(_, ns)| ns).collect();
        times.sort_unstable();
        let (figures, errors) = (line.figures, own().filter(|(row, _)| row.result.is_err()).count());
        assert_eq!((figures.count, figures.errors), (times.len() as u64, errors as u64));
        let at = |permille: usize| times[(times.len() * permille).div_ceil(1000) - 1] as f64 / 1e3;
        let mean_us = times.iter().sum::<i64>() as f64 / 1e3 / times.len() as f64;
        let Figures { p50_us, p90_us, p95_us, p99_us, p999_us, max_us, .. } = figures;
        let direct = [500, 900, 950, 990, 999, 1000].map(at).into_iter().chain([mean_us]);
        for (ours, direct) in [p50_us, p90_us, p95_us, p99_us, p999_us, max_us, figures.mean_us].iter().zip(direct) {
            assert!((ours / direct - 1.0).abs() < 0.001, "{ours} is not {direct} in {line:?}");
        }
    }
}

#[test]
fn the_figures_of_shards_equal_those_of_the_same_rows_without_shards() {
    let mut table =
        simulate_shards(1, 4, |_| Settings { steps: 4000, clients: 4, is_unruly: true, ..Settings::default() });
    for (number, shard) in (0..).zip(&mut table.shards) {
        for row in &mut shard.files[0] {
            // Each shard begins at another time, and the first two share their replicas' names.
            let stretch = |ns: i64| ns * 1000 + (4 - number) * 700_000_000;
            row.time_ns = stretch(row.time_ns.start)..stretch(row.time_ns.end);
            row.replica += ["", "", "c", "d"][number as usize];
        }
    }
    let rows = table.shards.iter().flat_map(|shard| shard.files[0].clone()).collect();
    let whole = log("").with(|run| run.files.push(rows)).whole();
    for has_run_json in [true, false] {
        let [sharded, unsharded] = [&table, &whole].map(|table| {
            let latency = measure(table, has_run_json);
            assert!(latency.rows.len() == 2 * 9 + 3 && latency.timeline.len() > 4);
            (
                latency.rows.iter().map(|row| format!("{row:?}")).collect::<BTreeSet<_>>(),
                format!("{:?}", latency.timeline),
            )
        });
        assert_eq!(sharded, unsharded);
    }
}

#[test]
fn an_operation_lasts_from_its_first_attempt_to_its_first_answer() {
    let run = log("").rows("a:1 k+1 r1 1000..3000 timeout, a:1 k+1 r2 4000..6000, a:1 k+1 r3 7000..9000");
    let figures = total(&run, true);
    assert_eq!((figures.count, figures.retries, figures.max_us), (1, 1, 5.0));
}

#[test]
fn an_operation_counts_from_its_planned_time_even_before_the_files_first_start() {
    let run = log("").rows("a:1 k+1 r1 5000..6000").with(|run| run.files[0][0].planned_ns = Some(2000));
    assert_eq!([true, false].map(|has_run_json| total(&run, has_run_json).max_us), [4.0; 2]);
}

#[test]
fn warm_up_and_probes_are_left_out() {
    let run = log("").rows("a:1 k+1 r1 0..9000, a:2 k+1 r1 9000..10000").probe("p:1 k? r1 20000..90000 =2");
    let latency = measure(&run.with(|run| run.run.measure_from_ns = 5000).whole(), true);
    assert_eq!(latency.of_method(None).map(|(figures, _)| (figures.count, figures.max_us)), Some((1, 1.0)));
    assert!(latency.of_method(Some(Method::Get)).is_none());
}

#[test]
fn times_at_the_limits_are_measured_without_overflow() {
    let (min, max) = (i64::MIN, i64::MAX);
    let run = log("").rows(&format!("a:1 k+1 r1 {min}..{min}, a:2 k+1 r1 {min}..{max}, a:3 k+1 r1 {max}..{max}"));
    assert_eq!(total(&run, false).count, 3);
}
