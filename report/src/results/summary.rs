//! `summary.json`.

use std::collections::BTreeMap;

use kafkatable_checker::{Rule, Story};
use serde_json::{Value, json};

use super::Results;
use crate::{files::FORMAT, words};

impl Results {
    pub(super) fn summary(&self) -> Value {
        let (report, all) = (&self.report, self.figures().unwrap_or_default());
        let rule = |rule: Rule| {
            json!({
                "severity": rule.severity(),
                "compared": self.compared_by(rule),
                "violations": report.findings.count(rule),
                "allowed": report.policy.allow.contains(&rule),
            })
        };
        let generator = self.generator.as_ref().map(|generator| {
            let mut value = json!(generator);
            value["was_bottleneck"] = generator.was_bottleneck().into();
            value
        });
        json!({
            "format": FORMAT,
            "verdict": report.verdict.name(),
            "exit_code": self.exit_code(),
            "operations": all.count,
            "ops_per_s": all.ops_per_s,
            "errors": all.errors,
            "latency": self.figures(),
            "delivery": report.delivery,
            "compared": report.counts,
            "rules": Rule::all().map(|of| (of.name(), rule(of))).collect::<BTreeMap<_, _>>(),
            "blamed": self.blamed(),
            "findings": report.stories.iter().map(story).collect::<Vec<_>>(),
            "missing": report.missing,
            "warnings": report.warnings,
            "notes": report.notes,
            "damage": report.damage,
            "thresholds": self.thresholds,
            "edge_cases": self.edge_cases(),
            "generator": generator,
            "faults": self.fault_counts(),
            "faults_left_out": self.left_out().collect::<Vec<_>>(),
            "unanswered": self.fate_counts(),
            "folder": self.folder.to_string_lossy(),
        })
    }
}

fn story(story: &Story) -> Value {
    let finding = &story.finding;
    json!({
        "rule": story.rule.name(),
        "severity": story.rule.severity(),
        "replica": story.replica,
        "offset": finding.offset,
        "time": finding.time_ns.map(words::seconds),
        "client": finding.client,
        "counter": finding.counter,
        "key": finding.key,
        "expected": finding.expected,
        "observed": finding.observed,
        "message": finding.message,
        "cause": finding.cause,
        "edge_case": finding.edge_case(),
        "records": story.records.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "faults": story.faults,
    })
}
