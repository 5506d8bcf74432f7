//! Keys and names stay text, and no run makes the page large.

use kafkatable_checker::Report;
use kafkatable_runfolder::{Cluster, LeftOut, faults::Fault, latency::Point};

use crate::scenario::{Scenario, Written, assert_holds, fault};

pub const HOSTILE: &str = "=1;@x<script>alert(1)</script>]]>&\"|[a](http://b)`\n\0\x1b[2J\u{9b}\u{202e}\u{ffff}";

/// A failing run in which `text` is the key, a replica's name, and everything else that users choose.
pub fn named(text: &str) -> Scenario {
    let mut scenario = Scenario { key: text.into(), unanswered: 1, ..Scenario::failing() };
    scenario.replicas[0] = text.into();
    scenario.faults = vec![Fault { target: text.into(), detail: text.into(), ..fault(text, 0, 1_000_000_000) }];
    scenario.run.command.push(text.into());
    scenario.run.settings.insert(text.into(), text.into());
    let faults_left_out = vec![LeftOut { fault: text.into(), reason: text.into() }];
    scenario.run.shards[0].cluster = Some(Cluster { faults_left_out, ..Cluster::default() });
    scenario
}

fn hostile() -> Written {
    named(HOSTILE).write()
}

#[test]
fn no_format_holds_a_character_that_a_terminal_obeys() {
    let written = hostile();
    let files = ["violations.csv", "unanswered.csv", "junit.xml", "summary.md", "summary.json", "report.html"];
    for text in files.map(|name| written.file(name)).into_iter().chain([written.results.text()]) {
        assert!(text.contains("alert") && !text.contains(['\0', '\x1b', '\u{9b}', '\u{202e}', '\u{ffff}']), "{text}");
    }
}

#[test]
fn json_keeps_keys_exact() {
    let summary = hostile().summary();
    assert_eq!([&summary["findings"][0]["key"], &summary["blamed"][0]], [HOSTILE; 2]);
}

#[test]
fn no_cell_is_a_formula() {
    let written = hostile();
    for row in ["violations.csv", "unanswered.csv"].into_iter().flat_map(|name| written.rows(name)) {
        for cell in row.iter().flat_map(|cell| cell.split(';')) {
            assert!(!cell.starts_with(['=', '+', '-', '@']) || cell.parse::<i64>().is_ok(), "{cell}");
        }
    }
}

#[test]
fn markup_gains_no_elements() {
    let written = hostile();
    assert_eq!(written.case("wrong-answer"), "failure");
    assert!(!written.file("junit.xml").contains("<script") && !written.file("report.html").contains("<script"));
    let markdown = written.file("summary.md");
    for line in markdown.lines().filter(|line| !line.starts_with("    kafkatable run")) {
        assert!(!["<", "[a]", "http://", ")`", "\"|"].iter().any(|markup| line.contains(markup)), "{line}");
    }
}

#[test]
fn the_page_stays_under_two_megabytes_and_keeps_the_peak() {
    let long = "&".repeat(3000);
    let mut scenario = Scenario { liars: 500, ..named(&long) };
    scenario.replicas = (0..500).map(|number| format!("{number}{long}")).collect();
    scenario.run.command.push(long.repeat(300));
    scenario.faults.extend((0..50_000).map(|number| fault(&number.to_string(), number << 31, (number << 31) + 9)));
    let written = scenario.write_changed(|report: &mut Report| {
        let many = vec![long.clone(); 1000];
        (report.missing, report.warnings, report.notes) = (many.clone(), many.clone(), many);
        let point =
            |second| Point { second, ops_per_s: (second % 97) as f64, p50_us: 150.0, p99_us: 900.0, max_us: 2e3 };
        let timeline = &mut report.latency.as_mut().unwrap().timeline;
        *timeline = (0..100_000).map(point).collect();
        timeline[54_321].max_us = 5e7;
    });
    let page = written.file("report.html");
    assert!(page.len() < 1_000_000, "{} bytes leave too little room for longer stories", page.len());
    assert_holds(&page, &[">100 s<", "and 990 more"]);
    assert!(!page.contains("NaN"));
}
