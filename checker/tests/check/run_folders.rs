//! What a check takes from a run's folder, with shards and without.

use std::{fs, path::Path};

use kafkatable_checker::Evidence;
use kafkatable_protocol::{Kind, Shape, Shards};
use kafkatable_runfolder::{
    Run, RunFolder, Watched,
    faults::{self, Fault},
};

use crate::scenario::assert_says;

/// Each shard's log ends at ten times its number.
fn write_run(path: &Path, kind: Kind, shards: usize) -> Run {
    let mut run = Run::on(Shape { kind, shards: Shards::new(shards).unwrap() });
    (1..).zip(&mut run.shards).for_each(|(number, shard)| shard.log_end_after = Some(10 * number));
    RunFolder::at(path).write_run(&run).unwrap();
    run
}

fn evidence_in(path: &Path) -> Evidence {
    let mut evidence = Evidence::default();
    evidence.add_folder(&RunFolder::at(path)).unwrap();
    evidence
}

#[test]
fn run_json_reads_back_and_only_counters_without_shards_keep_format_1() {
    for (kind, shards, format) in
        [(Kind::Counters, 1, 1), (Kind::Strings, 1, 2), (Kind::Counters, 4, 2), (Kind::Strings, 4, 2)]
    {
        let folder = tempfile::tempdir().unwrap();
        let run = write_run(folder.path(), kind, shards);
        assert_eq!(format!("{:?}", evidence_in(folder.path()).runs), format!("{:?}", [run]));
        let text = fs::read_to_string(folder.path().join("run.json")).unwrap();
        let has_at_top = |field: &str| text.contains(&format!("\n  {field}"));
        assert!(has_at_top(&format!(r#""format": {format},"#)), "{text}");
        assert_eq!([r#""log_end_after": 10"#, r#""shards""#].map(has_at_top), [shards == 1, shards > 1], "{text}");
    }
}

#[test]
fn a_run_json_of_format_1_is_of_counters_without_shards() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"{"format": 1, "log_end_before": 3, "log_end_after": 7, "cluster": {"replicas": ["r1"]}}"#;
    fs::write(folder.path().join("run.json"), text).unwrap();
    let run = evidence_in(folder.path()).runs.remove(0);
    let whole = &run.shards[0];
    assert_eq!((run.shape(), whole.log_end_before, whole.log_end_after), (Shape::default(), Some(3), Some(7)));
    assert_eq!(whole.cluster.as_ref().unwrap().replicas, ["r1"]);
}

#[test]
fn the_files_of_a_shard_are_evidence_of_that_shard_and_missed_if_they_are_gone() {
    let temporary = tempfile::tempdir().unwrap();
    let (mut run, folder) = (write_run(temporary.path(), Kind::Counters, 4), RunFolder::at(temporary.path()));
    let third = run.shape().shards.numbered(3).unwrap();
    folder.of_shard(third).write_state("r1", None, b"").unwrap();
    faults::write(&folder.of_shard(third).faults(), &[Fault::default()]).unwrap();
    let evidence = evidence_in(folder.path());
    assert_eq!((evidence.states[0].shard, evidence.faults[0].shard, evidence.missing.len()), (third, third, 0));

    run.shards[1].watched = Some(Watched::default());
    folder.write_run(&run).unwrap();
    assert_says(&evidence_in(folder.path()).missing, "shard-2/watched.pb is gone");
}

#[test]
fn shards_without_their_run_json_are_missing_evidence() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = RunFolder::at(temporary.path());
    assert!(evidence_in(folder.path()).missing.is_empty());
    Shards::new(4).unwrap().all().for_each(|shard| folder.of_shard(shard).write_state("r1", None, b"").unwrap());
    assert_says(&evidence_in(folder.path()).missing, "has no run.json");
}
