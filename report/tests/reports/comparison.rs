use kafkatable_report::Comparison;
use kafkatable_runfolder::Generator;
use tempfile::TempDir;

use crate::{
    scenario::{Scenario, assert_holds},
    series,
};

const QUIET: [f64; 5] = [1.0, 1.02, 0.99, 1.01, 0.98];

/// A run for each factor, that many times slower than usual. `change` alters the first.
fn side(factors: &[f64], change: impl FnOnce(&mut Scenario)) -> TempDir {
    let slowed = |factor: &f64| {
        let latency_ns = (1e6 * factor) as i64;
        Scenario { operations: 50, latency_ns, gap_ns: latency_ns + 1, ..Scenario::default() }
    };
    let mut runs: Vec<_> = factors.iter().map(slowed).collect();
    change(&mut runs[0]);
    series::write(None, runs).1
}

fn compare(new: TempDir, limit: Option<f64>) -> Comparison {
    Comparison::new(&[side(&QUIET, |_| {}).path().into()], &[new.path().into()], limit).unwrap()
}

fn slower(change: impl FnOnce(&mut Scenario)) -> TempDir {
    side(&QUIET.map(|factor| factor * 1.2), change)
}

#[test]
fn a_slowdown_is_shown_and_trips_only_a_limit_below_it() {
    let comparison = compare(slower(|_| {}), Some(0.1));
    assert_holds(&comparison.text(), &["REGRESSION: throughput and p50", "-16.7%", "+20.0%", "±", "p99"]);
    assert_holds(&comparison.json(), &["\"verdict\": \"regression\""]);
    let exit_codes = [Some(0.1), Some(0.25), None].map(|limit| compare(slower(|_| {}), limit).exit_code());
    assert_eq!(exit_codes, [4, 0, 0]);
}

#[test]
fn noise_is_inconclusive_only_for_a_gate() {
    for factors in [&[0.7, 1.5, 1.0, 1.3, 0.8][..], &[1.0]] {
        assert_eq!([Some(0.1), None].map(|limit| compare(side(factors, |_| {}), limit).exit_code()), [3, 0]);
    }
}

#[test]
fn differing_settings_are_named_and_outrank_a_regression() {
    for limit in [Some(0.1), None] {
        let comparison = compare(slower(|run| _ = run.run.settings.insert("clients".into(), "8\x1b".into())), limit);
        assert_holds(&comparison.text(), &["the setting clients differs", "8\\u{1b}"]);
        assert_eq!(comparison.exit_code(), 3);
    }
}

#[test]
fn a_spoiled_run_spoils_the_comparison() {
    let interrupted = Generator { attempts: 50, interrupted: true, ..Generator::default() };
    let sides = [
        slower(|run| run.liars = 1),
        slower(|run| run.run.generator = Some(interrupted)),
        slower(|run| run.unanswered = 50),
    ];
    assert_eq!(sides.map(|new| compare(new, Some(0.1)).exit_code()), [1, 3, 3]);
}

#[test]
fn a_run_that_is_named_twice_is_still_one_run() {
    let (base, new) = (side(&[1.0], |_| {}), side(&[1.2], |_| {}));
    let twice = |side: &TempDir| [side.path().into(), side.path().join("run-1")];
    assert_eq!(Comparison::new(&twice(&base), &twice(&new), Some(0.1)).unwrap().exit_code(), 3);
}

#[test]
fn a_folder_without_a_summary_is_refused_by_name() {
    let empty = tempfile::tempdir().unwrap();
    let error = Comparison::new(&[empty.path().into()], &[empty.path().into()], None).err().unwrap();
    assert_eq!(error.path, empty.path().join("summary.json"));
}
