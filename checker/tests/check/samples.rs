//! The recorded runs in `tests/samples`, whole and with parts taken away.

use std::{
    fs,
    path::{Path, PathBuf},
};

use kafkatable_checker::{Counts, Evidence, Options, Policy, Report, Rule, check};
use kafkatable_log::{
    FolderLog,
    segment::{self, Next, SegmentFile},
};
use kafkatable_runfolder::RunFolder;
use tempfile::TempDir;

use crate::scenario::{assert_says, details, first, summary};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

fn copy_of(name: &str) -> TempDir {
    fn copy(from: &Path, to: &Path) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let target = to.join(entry.file_name());
            if entry.path().is_dir() {
                fs::create_dir(&target).unwrap();
                copy(&entry.path(), &target);
            } else {
                fs::write(target, fs::read(entry.path()).unwrap()).unwrap();
            }
        }
    }
    let folder = tempfile::tempdir().unwrap();
    copy(&sample(name), folder.path());
    folder
}

fn check_folder(path: &Path, strict: bool, snapshot_every: Option<u32>) -> Report {
    let (folder, mut evidence) = (RunFolder::at(path), Evidence { snapshot_every, ..Evidence::default() });
    evidence.add_folder(&folder).unwrap();
    let options = Options { policy: Policy { strict, allow: Vec::new() }, ..Options::default() };
    check(&evidence, &mut FolderLog::open(&folder.log(), None).unwrap(), &options).unwrap()
}

#[track_caller]
fn gives(path: &Path, expected: &str) -> Report {
    let report = check_folder(path, false, None);
    assert_eq!(summary(&report), expected, "{}", details(&report));
    report
}

/// The result must be the same whether X is given or inferred.
#[track_caller]
fn whole(name: &str, every: u32, counts: [u64; 4], expected: &str) -> Report {
    let report = gives(&sample(name), expected);
    let Counts { records, answers, snapshots, replicas, .. } = report.counts;
    assert_eq!([records, answers, snapshots, replicas], counts, "{}", details(&report));
    let given = check_folder(&sample(name), false, Some(every));
    assert!(Rule::all().all(|rule| given.findings.count(rule) == report.findings.count(rule)));
    report
}

#[test]
fn right_java_runs_pass_also_under_strict() {
    for (name, every, counts) in [("java-clean", 27, [530, 536, 20, 3]), ("java-crash", 20, [844, 839, 42, 3])] {
        whole(name, every, counts, "pass");
        assert_eq!(summary(&check_folder(&sample(name), true, None)), "pass");
    }
}

#[test]
fn a_replica_without_a_floor_is_blamed_from_its_first_wrong_answer() {
    let expected = "fail, negative-value r1, wrong-answer r1, snapshot-state r1, replica-state r1";
    let report = whole("no-floor", 10, [126, 126, 13, 2], expected);
    let wrong = first(&report, Rule::WrongAnswer);
    assert_eq!((wrong.offset, &*wrong.expected, &*wrong.observed), (Some(3), "6", "4"));
}

#[test]
fn mislabelled_snapshots_fail_though_every_answer_is_right() {
    let report = whole("mislabelled-snapshots", 10, [251, 251, 26, 2], "fail, snapshot-state r1, snapshot-turn r1");
    assert_eq!(report.findings.count(Rule::SnapshotState), 6);
    let wrong = first(&report, Rule::SnapshotState);
    assert_eq!(wrong.offset, Some(4));
    assert_says(&wrong.cause, "mislabelled");
}

#[test]
fn a_replica_that_applies_on_receipt_is_blamed_alone() {
    let expected = "fail, lost-write r1, wrong-answer r1, snapshot-state r1, replica-state r1, snapshot-turn r1";
    whole("applies-on-receipt", 10, [123, 131, 12, 2], expected);
}

#[test]
fn all_of_kafkas_formats_are_read_and_junk_only_warns() {
    let report = whole("kafka-formats", 25, [523, 0, 23, 0], "pass, log-hygiene -");
    assert_eq!((report.findings.count(Rule::LogHygiene), report.has_history), (3, false));
    assert_eq!(summary(&check_folder(&sample("kafka-formats"), true, None)), "fail, log-hygiene -");
}

fn operations(folder: &TempDir, first_offset: i64) -> PathBuf {
    segment::path(&folder.path().join("log/group7operations-0"), first_offset)
}

fn formats_without(segments: &[i64]) -> TempDir {
    let folder = copy_of("kafka-formats");
    segments.iter().for_each(|&first| fs::remove_file(operations(&folder, first)).unwrap());
    folder
}

#[test]
fn a_trimmed_log_passes_from_a_snapshot_that_it_says_it_trusts() {
    let report = gives(formats_without(&[0, 90]).path(), "pass, log-hygiene -");
    assert_says(&report.notes, "starts from the snapshot at offset 200");
    assert_says(&report.notes, "has to trust");
    assert_eq!(report.counts.snapshots, 14);
}

#[test]
fn a_trimmed_log_without_snapshots_is_inconclusive() {
    let folder = formats_without(&[0, 90]);
    let snapshots = folder.path().join("log/group7snapshot-0");
    [0, 1].into_iter().for_each(|first| fs::remove_file(segment::path(&snapshots, first)).unwrap());
    assert_says(&gives(folder.path(), "inconclusive").missing, "no snapshot to start from");
}

#[test]
fn a_missing_segment_is_named_and_nobody_is_blamed() {
    let report = gives(formats_without(&[211]).path(), "inconclusive, log-hygiene -");
    assert_says(&report.missing, "offsets 211 to 300");
}

#[test]
fn a_cut_last_segment_warns_and_the_snapshot_beyond_it_is_not_checked() {
    let folder = copy_of("kafka-formats");
    let bytes = fs::read(operations(&folder, 525)).unwrap();
    fs::write(operations(&folder, 525), &bytes[..100]).unwrap();
    let report = gives(folder.path(), "pass, log-hygiene -");
    assert_says(&report.warnings, "cut short");
    assert_says(&report.warnings, "beyond the log's end: not checked");
    assert!(report.counts.unchecked_snapshots > 0);
    assert_eq!(report.counts.snapshots + report.counts.unchecked_snapshots, 23);
}

#[test]
fn a_changed_byte_is_damage_and_what_lies_before_it_is_checked() {
    let folder = copy_of("kafka-formats");
    let mut bytes = fs::read(operations(&folder, 90)).unwrap();
    bytes[segment::HEADER_BYTES + 9] ^= 1;
    fs::write(operations(&folder, 90), bytes).unwrap();
    let report = gives(folder.path(), "inconclusive");
    assert_says(&report.damage, "00000000000000000090.log is damaged at byte 0");
    assert_eq!((report.counts.records, report.counts.snapshots), (90, 4));
}

#[test]
fn answers_before_a_trimmed_logs_start_are_unchecked_and_never_lost() {
    let folder = copy_of("java-clean");
    let partition = folder.path().join("log/group1operations-0");
    let path = segment::path(&partition, 0);
    let mut file = SegmentFile::open(&path, 0).unwrap();
    let start = loop {
        let Next::Batch(header) = file.advance().unwrap() else { panic!("the log ends before offset 200") };
        if header.offsets.start >= 200 {
            break header.offsets.start;
        }
    };
    fs::write(segment::path(&partition, start), &fs::read(&path).unwrap()[file.position() as usize..]).unwrap();
    fs::remove_file(path).unwrap();
    let counts = gives(folder.path(), "inconclusive").counts;
    assert!(counts.unchecked_answers >= 200 && counts.answers >= 300, "{counts:?}");
    assert_eq!(counts.answers + counts.unchecked_answers, 536);
}
