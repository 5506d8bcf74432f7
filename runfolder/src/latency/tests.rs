use std::fs;

use hdrhistogram::serialization::interval_log::{IntervalLogIterator, LogEntry};
use tempfile::TempDir;

use super::*;

/// Incs that take 1 to 1,000 µs: half end in second 0 and half in second 2. The last is never answered.
pub fn thousand_incs() -> (TempDir, Latency) {
    let folder = tempfile::tempdir().unwrap();
    let mut recorder = Recorder::create(folder.path(), vec!["=r1".into()], 0, 1).unwrap();
    for us in 1..=1000 {
        let planned_ns = if us <= 500 { 0 } else { 2_000_000_000 };
        let (sent_ns, end_ns) = (planned_ns + us * 500, planned_ns + us * 1000);
        recorder.record(&Sample {
            method: Method::Inc,
            replica: 0,
            planned_ns,
            sent_ns,
            end_ns,
            answered: us < 1000,
            failed_attempts: 0,
        });
    }
    let latency = recorder.finish().unwrap();
    (folder, latency)
}

#[test]
fn figures_are_right_to_three_digits_and_keep_unanswered_operations() {
    let latency = thousand_incs().1;
    let (figures, _) = latency.of_method(None).unwrap();
    assert_eq!((figures.count, figures.errors, figures.max_us, figures.mean_us), (1000, 1, 1000.0, 500.5));
    for (figure, exact) in [(figures.p50_us, 500.0), (figures.p99_us, 990.0), (figures.service_p50_us, 250.0)] {
        assert!((figure / exact - 1.0).abs() < 0.0005, "{figure} for {exact}");
    }
    assert!(latency.of_method(Some(Method::Get)).is_none());
}

#[test]
fn a_second_without_answers_shows_in_both_timelines() {
    let (folder, _) = thousand_incs();
    let timeline = fs::read_to_string(folder.path().join("timeline.csv")).unwrap();
    assert!(timeline.contains("\n0,inc,'=r1,500,0,") && timeline.contains("\n1,all,all,0,0,0.00,"), "{timeline}");
    let hlog = fs::read(folder.path().join("latency.hlog")).unwrap();
    let intervals =
        IntervalLogIterator::new(&hlog).filter(|entry| matches!(entry.as_ref().unwrap(), LogEntry::Interval(_)));
    assert_eq!(intervals.count(), 3);
}

#[test]
fn times_read_to_three_digits() {
    assert_eq!([1.234, 99.99, 999.7, 12_345.0, 2e6].map(micros), ["1.23 µs", "100 µs", "1.00 ms", "12.3 ms", "2.00 s"]);
}
