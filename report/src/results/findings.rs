//! Each replica's first finding as a story, the rest as counts, and what each rule compared.

use std::collections::BTreeSet;

use kafkatable_checker::{Group, Rule, Story, Verdict};
use kafkatable_protocol::text::{Quoted, counted, grouped};
use kafkatable_runfolder::faults::Fault;

use super::Results;
use crate::{
    chart::Lanes,
    document::{Block, Section, TableRow, Tone, capped},
    words,
};

const FAULTS_SHOWN: usize = 5;
/// Groups without a story. violations.csv has them all.
const GROUPS_SHOWN: usize = 100;

impl Results {
    pub(super) fn stories(&self) -> Vec<Section> {
        let stories = &self.report.stories;
        let untold = self
            .report
            .findings
            .iter()
            .filter(|&(_, replica, _)| stories.iter().all(|story| story.replica.as_deref() != replica))
            .map(|(rule, replica, group)| self.group_line(rule, replica, group));
        let rest = Section::new("Other replicas", Block::list("More findings", capped(untold, GROUPS_SHOWN)));
        stories.iter().map(|story| self.story(story)).chain([rest]).collect()
    }

    fn story(&self, story: &Story) -> Section {
        let (finding, replica) = (&story.finding, story.replica.as_deref());
        let own = || self.report.findings.iter().filter(|&(_, of, _)| of == replica);
        let count = own().find(|&(rule, ..)| rule == story.rule).map_or(1, |(.., group)| group.count);
        let mut title = self.subject(story.rule, replica);
        title.extend(finding.offset.map(|offset| format!(", offset {offset}")));
        title.extend((count > 1).then(|| format!(" (the first of {})", grouped(count))));

        let mut blocks = vec![Block::line(&finding.message)];
        if !(finding.expected.is_empty() && finding.observed.is_empty()) {
            blocks.push(Block::line(format!("Expected {}, observed {}", finding.expected, finding.observed)));
        }
        let others = own().filter(|&(rule, ..)| rule != story.rule);
        let lists = [
            Block::list("Edge case", self.edge_case_line(finding).iter().map(Into::into).collect()),
            Block::list("Records", story.records.iter().map(|event| event.to_string().into()).collect()),
            Block::list("Faults at that time", capped(story.faults.iter().map(fault_line), FAULTS_SHOWN)),
            Block::list("Likely cause", finding.cause.iter().map(Into::into).collect()),
            Lanes::new(&story.nearby).map(Block::Lanes),
            Block::list("Also", others.map(|(rule, _, group)| self.group_line(rule, None, group).into()).collect()),
        ];
        blocks.extend(lists.into_iter().flatten());
        Section { tone: Some(self.tone_of(story.rule)), ..Section::new(title, blocks) }
    }

    fn subject(&self, rule: Rule, replica: Option<&str>) -> String {
        let policy = &self.report.policy;
        let standing = match (policy.counts(rule), policy.allow.contains(&rule)) {
            (true, _) => "",
            (_, true) => " (waived)",
            _ => " (warning)",
        };
        let replica = replica.map(|replica| format!(", replica {}", Quoted(replica))).unwrap_or_default();
        format!("{rule}{standing}{replica}")
    }

    pub(super) fn group_line(&self, rule: Rule, replica: Option<&str>, group: &Group) -> String {
        let first = group.kept.first().map(|finding| format!(": {}", finding.message)).unwrap_or_default();
        format!("{}, {}{first}", self.subject(rule, replica), counted(group.count, "time"))
    }

    fn tone_of(&self, rule: Rule) -> Tone {
        if self.report.policy.counts(rule) { Tone::Bad } else { Tone::Doubtful }
    }

    /// The replicas with findings that count.
    pub(super) fn blamed(&self) -> BTreeSet<&str> {
        let counting = self.report.findings.iter().filter(|&(rule, ..)| self.report.policy.counts(rule));
        counting.filter_map(|(_, replica, _)| replica).collect()
    }

    pub(super) fn compared_by(&self, rule: Rule) -> u64 {
        self.report.compared.get(&rule).copied().unwrap_or(0)
    }

    pub(super) fn rules(&self) -> Section {
        let row = |rule: Rule| {
            let (compared, violations) = (self.compared_by(rule), self.report.findings.count(rule));
            let tone = if violations > 0 { Some(self.tone_of(rule)) } else { (compared == 0).then_some(Tone::Neutral) };
            let cells = [self.subject(rule, None), rule.promise().to_owned(), grouped(compared), grouped(violations)];
            TableRow { tone, ..TableRow::new(cells) }
        };
        let rows = Rule::all().filter(|_| self.verdict() != Verdict::Unchecked).map(row);
        Section::new("Rules", Block::table(&["rule", "what must hold", "compared", "violations"], 2, rows))
    }
}

fn fault_line(fault: &Fault) -> String {
    let [start_s, end_s] = [fault.start_ns, fault.end_ns].map(words::seconds);
    let detail = if fault.detail.is_empty() { String::new() } else { format!(": {}", fault.detail) };
    format!("{} of {}, {start_s:.2} s to {end_s:.2} s{detail}", fault.fault, Quoted(&fault.target))
}
