//! Reports on string tables, and on tables in shards.

use kafkatable_protocol::{Kind, Shape, Shards};
use kafkatable_runfolder::{Cluster, LeftOut, Run};

use crate::scenario::{Scenario, assert_holds};

fn on(kind: Kind, shards: usize) -> Scenario {
    Scenario { run: Run::on(Shape { kind, shards: Shards::new(shards).unwrap() }), ..Scenario::default() }
}

#[test]
fn sets_and_lookups_have_their_own_figures_thresholds_and_fates() {
    let thresholds = vec!["set.p99<2ms", "lookup.p99<2ms", "errors<1%"];
    let written = Scenario { unanswered: 2, thresholds, ..on(Kind::Strings, 1) }.write();
    let text = written.results.text();
    assert_holds(&text, &["PASS: 998 answers", "\n  set ", "\n  lookup ", "set.p99<2ms met", "lookup.p99<2ms met"]);
    assert!(!text.contains("\n  inc "), "{text}");
    let fates = written.rows("unanswered.csv");
    assert_eq!(fates[0], vec!["c", "999", "set", "k", "", "applied", "998"]);
    assert_eq!(fates[1], vec!["c", "1000", "lookup", "k", "", "read", "999"]);
}

#[test]
fn a_wrong_lookup_is_told_with_its_strings_made_harmless() {
    let written = Scenario { text: "<script>\x1b[2J".into(), liars: 2, ..on(Kind::Strings, 1) }.write();
    let (text, html) = (written.results.text(), written.file("report.html"));
    assert_holds(&text, &["FAIL: ", r#"Expected "<script>\u{1b}[2J", observed "-3""#]);
    assert_holds(&html, &["&#60;script"]);
    assert!(!html.contains("<script") && !html.contains('\x1b') && !text.contains('\x1b'));
}

#[test]
fn a_finding_names_its_shard() {
    let scenario = Scenario { liars: 1, ..on(Kind::Counters, 4) };
    let (written, label) = (scenario.write(), scenario.run.shape().shards.of_key("k").label());
    for text in [written.results.text(), written.file("violations.csv"), written.file("report.html")] {
        assert_holds(&text, &[&label]);
    }
}

#[test]
fn wrong_shard_is_a_case_only_where_there_are_shards() {
    assert_eq!([1, 4].map(|shards| on(Kind::Counters, shards).write().case("wrong-shard")), ["skipped", "passed"]);
}

#[test]
fn a_fault_that_every_shard_left_out_is_named_once() {
    let mut scenario = on(Kind::Counters, 4);
    for shard in &mut scenario.run.shards {
        let faults_left_out = vec![LeftOut { fault: "broker".into(), reason: "it is not ours".into() }];
        shard.cluster = Some(Cluster { faults_left_out, ..Cluster::default() });
    }
    let written = scenario.write();
    assert_eq!(written.results.text().lines().next().unwrap().matches("broker").count(), 1);
    assert_eq!(written.file("junit.xml").matches(r#"name="broker""#).count(), 1);
}
