use std::fs;

use kafkatable_report::Series;
use serde_json::Value;
use tempfile::TempDir;

use crate::{
    hostile::HOSTILE,
    scenario::{Scenario, assert_holds},
};

pub fn write(parameter: Option<&str>, runs: impl IntoIterator<Item = Scenario>) -> (Series, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut series = Series::new(parameter, folder.path());
    for (number, scenario) in (1..).zip(runs) {
        let results = scenario.write_into(&folder.path().join(format!("run-{number}")), |_| {});
        series.push(parameter.map(|_| (number * 8).to_string()), &results);
    }
    series.write().unwrap();
    (series, folder)
}

fn file(folder: &TempDir, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

#[test]
fn a_sweep_has_a_row_a_point_and_a_link_for_each_run() {
    let (series, folder) = write(Some("clients"), [Scenario::default(), Scenario::default()]);
    assert!(series.text().starts_with("PASS: 2 runs in a sweep over clients\n"));
    assert_holds(
        &file(&folder, "sweep.csv"),
        &["run,clients,verdict,count,errors,ops_per_s,", "\nrun-2,16,pass,1000,0,"],
    );
    assert_holds(&file(&folder, "report.html"), &["href=\"run-2/report.html\"", "clients=8", "<circle"]);
    roxmltree::Document::parse(&file(&folder, "junit.xml")).unwrap();
}

#[test]
fn the_worst_run_decides() {
    let slow = Scenario { thresholds: vec!["p50<1us"], ..Scenario::default() };
    let mut unfinished = Scenario::default();
    unfinished.run.unfinished = true;
    let runs = [Scenario::default(), slow, unfinished, Scenario::failing(), Scenario::default()];
    let expected = [(3, "inconclusive"), (0, "pass"), (4, "pass"), (3, "inconclusive"), (1, "fail"), (1, "fail")];
    for (count, (exit_code, verdict)) in expected.into_iter().enumerate() {
        let (series, folder) = write(None, runs[..count].to_vec());
        let summary: Value = serde_json::from_str(&file(&folder, "summary.json")).unwrap();
        assert_eq!((series.exit_code(), summary["verdict"].as_str()), (exit_code, Some(verdict)));
        assert_eq!(summary["runs"].as_array().unwrap().len(), count);
        assert_eq!(file(&folder, "repeats.csv").lines().count(), count + 1);
        assert_eq!(series.text().contains("run-4: "), count >= 4);
    }
}

#[test]
fn names_stay_text() {
    let (series, folder) = write(Some(HOSTILE), [crate::hostile::named(HOSTILE)]);
    roxmltree::Document::parse(&file(&folder, "junit.xml")).unwrap();
    assert!(["report.html", "summary.md"].iter().all(|name| !file(&folder, name).contains("<script")));
    assert!(!series.text().contains('\x1b') && file(&folder, "sweep.csv").starts_with("run,\"'=1;'@x"));
}
