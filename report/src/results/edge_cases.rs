//! The fixed edge cases of a run, and how each replica fared in each.

use std::collections::BTreeSet;

use kafkatable_checker::{Finding, Verdict};
use kafkatable_protocol::text::grouped;
use kafkatable_runfolder::Cluster;

use super::Results;
use crate::document::{Block, Section, TableRow, Tone, capped};

const CASES_SHOWN: usize = 5;

/// One case, over all shards. Each replica that was to go through it is in one of the three sets.
#[derive(Default, serde::Serialize)]
pub struct Played<'a> {
    pub name: &'a str,
    what: &'a str,
    passed: BTreeSet<&'a str>,
    /// They have a finding on one of the case's keys or clients.
    pub failed: BTreeSet<&'a str>,
    /// They did not finish the case, or evidence is missing, or a finding in it is waived or names no replica.
    pub inconclusive: BTreeSet<&'a str>,
}

impl Played<'_> {
    fn results(&self) -> [(&'static str, String); 3] {
        [("failed", &self.failed), ("inconclusive", &self.inconclusive), ("passed", &self.passed)]
            .map(|(result, replicas)| (result, Vec::from_iter(replicas.iter().copied()).join(", ")))
    }

    pub fn line(&self) -> String {
        let results = self.results().into_iter().filter(|(_, replicas)| !replicas.is_empty());
        let results: Vec<_> = results.map(|(result, replicas)| format!("{result}: {replicas}")).collect();
        format!("{} {} ({})", self.name, self.what, results.join("; "))
    }

    fn tone(&self) -> Option<Tone> {
        let doubt = (!self.inconclusive.is_empty()).then_some(Tone::Doubtful);
        (!self.failed.is_empty()).then_some(Tone::Bad).or(doubt)
    }
}

impl Results {
    pub(super) fn edge_cases(&self) -> Vec<Played<'_>> {
        let report = &self.report;
        let with_findings = |counts: bool| {
            let groups = report.findings.iter().filter(|&(rule, ..)| report.policy.counts(rule) == counts);
            groups.flat_map(|(_, replica, group)| group.edge_cases().map(move |case| (case, replica))).collect()
        };
        let [counting, waived]: [BTreeSet<_>; 2] = [true, false].map(with_findings);
        let is_checked = self.verdict() != Verdict::Unchecked
            && report.counts.unchecked_answers + report.shards_left_out == 0
            && !self.lacks_evidence();
        let mut all: Vec<Played<'_>> = Vec::new();
        for (cluster, case) in
            self.clusters().flat_map(|cluster| cluster.edge_cases().iter().map(move |case| (cluster, case)))
        {
            let name = case.name.as_str();
            let played = match all.iter().position(|played| played.name == name) {
                Some(place) => &mut all[place],
                None => all.push_mut(Played { name, what: &case.what, ..Played::default() }),
            };
            for replica in &cluster.replicas {
                let own = (name, Some(replica.as_str()));
                let is_in_doubt =
                    waived.contains(&own) || [&counting, &waived].iter().any(|it| it.contains(&(name, None)));
                if counting.contains(&own) {
                    played.failed.insert(replica);
                } else if is_checked && case.finished_by.contains(replica) && !is_in_doubt {
                    played.passed.insert(replica);
                } else {
                    played.inconclusive.insert(replica);
                }
            }
        }
        all
    }

    /// The name of the case in which a finding was made, and what that case does.
    pub(super) fn edge_case_line(&self, finding: &Finding) -> Option<String> {
        let name = finding.edge_case()?;
        let case = self.clusters().flat_map(Cluster::edge_cases).find(|case| case.name == name)?;
        Some(format!("{name} {}", case.what))
    }

    /// How many cases all replicas passed, and the first few that one failed.
    pub(super) fn edge_case_summary(&self) -> Section {
        let all = self.edge_cases();
        let troubled = all.iter().filter(|played| played.tone().is_some()).count();
        let line = (!all.is_empty()).then(|| match troubled {
            0 => format!("Edge cases: every replica passed all {}", grouped(all.len() as u64)),
            _ => format!(
                "Edge cases: {} of {} passed on every replica; report.html lists them all",
                grouped((all.len() - troubled) as u64),
                grouped(all.len() as u64)
            ),
        });
        let failed = capped(all.iter().filter(|played| !played.failed.is_empty()).map(Played::line), CASES_SHOWN);
        Section::new("Edge cases", line.map(Block::line).into_iter().chain(Block::list("Failed", failed)))
    }

    /// Those that did not pass come first.
    pub(super) fn edge_case_table(&self) -> Section {
        let mut all = self.edge_cases();
        all.sort_by_key(|played| (played.failed.is_empty(), played.inconclusive.is_empty()));
        let row = |played: &Played<'_>| {
            let words = [played.name, played.what].map(str::to_owned);
            TableRow {
                tone: played.tone(),
                ..TableRow::new(words.into_iter().chain(played.results().map(|(_, names)| names)))
            }
        };
        let columns = ["case", "what it does", "failed", "inconclusive", "passed"];
        Section::new("Edge cases", Block::table(&columns, columns.len(), all.iter().map(row)))
    }
}
