//! What a report says first, and the order of the rest.

use kafkatable_checker::Verdict;
use kafkatable_protocol::text::{counted, grouped};

use super::Results;
use crate::{
    document::{Block, Document, Section, Text, Tone, capped},
    exit::Exit,
    words,
};

const REMARKS_SHOWN: usize = 10;
const FATES_SHOWN: usize = 3;

impl Results {
    /// One screen.
    pub(super) fn brief(&self) -> Document {
        let mut sections = vec![self.remarks()];
        sections.extend(self.stories());
        sections.push(self.edge_case_summary());
        sections.extend([self.repetition(), self.disturbances(), self.performance(), self.gates(), self.location()]);
        self.document(sections)
    }

    pub(super) fn page(&self) -> Document {
        let mut sections = vec![self.remarks()];
        sections.extend(self.stories());
        let mut performance = self.performance();
        performance.blocks.splice(..0, self.tiles().into_iter().chain(self.timelines()));
        performance.blocks.extend(self.percentile_curve());
        sections.extend([self.repetition(), performance, self.gates(), self.disturbances()]);
        sections.extend([self.replicas(), self.rules(), self.edge_case_table(), self.settings()]);
        self.document(sections)
    }

    fn document(&self, sections: Vec<Section>) -> Document {
        Document {
            verdict: words::verdict(self.verdict()),
            tone: self.tone(),
            headline: self.headline().into(),
            sections,
        }
    }

    pub(crate) fn tone(&self) -> Tone {
        match (self.verdict(), self.exit()) {
            (Verdict::Unchecked, Exit::Success) => Tone::Neutral,
            (_, exit) => Tone::of(exit),
        }
    }

    /// A gate's log may show nothing else, so whatever keeps the exit code from 0 without a finding comes first.
    fn headline(&self) -> String {
        let missed: Vec<_> =
            self.missed().map(|judged| format!("{} ({})", judged.threshold, judged.observed)).collect();
        let mut parts: Vec<_> = self.trouble().filter(|_| self.exit() == Exit::Inconclusive).into_iter().collect();
        if !missed.is_empty() {
            parts.push(format!("{} missed: {}", counted(missed.len() as u64, "threshold"), missed.join(", ")));
        }
        parts.push(self.compared());
        parts.extend(self.reservations());
        parts.join("; ")
    }

    pub(super) fn compared(&self) -> String {
        let counts = self.report.counts;
        let [answers, records, snapshots, replicas] = [
            (counts.answers, "answer"),
            (counts.records, "record"),
            (counts.snapshots, "snapshot"),
            (counts.replicas, "replica"),
        ]
        .map(|(count, noun)| counted(count, noun));
        let live = match self.report.has_watchers {
            true => format!(", {}, {}", counted(counts.updates, "update"), counted(counts.scans, "scan")),
            false => String::new(),
        };
        match (self.verdict(), self.report.has_history, counts.replicas) {
            (Verdict::Unchecked, ..) => words::HOW_TO_CHECK.to_owned(),
            (_, true, 0) => format!("{answers}, {snapshots}{live}"),
            (_, true, _) => format!("{answers}, {snapshots}, {replicas}{live}"),
            (_, false, 0) => format!("no history: snapshots only ({snapshots}, {records}{live})"),
            (_, false, _) => {
                format!("no history: snapshots and states only ({snapshots}, {replicas}, {records}{live})")
            }
        }
    }

    /// What makes a pass mean less than it seems to.
    pub(crate) fn reservations(&self) -> impl Iterator<Item = String> {
        let waived: Vec<_> = self.report.policy.allow.iter().map(|rule| rule.name()).collect();
        let left_out: Vec<_> = self.left_out().map(|left_out| left_out.fault.as_str()).collect();
        let lists = [("waived", waived), ("faults left out", left_out)].into_iter();
        let lists =
            lists.filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {}", names.join(", ")));
        let unchecked = self.report.shards_left_out;
        lists.chain((unchecked > 0).then(|| format!("{} not checked", counted(unchecked, "shard"))))
    }

    /// In one line, why the exit code is not 0.
    pub(crate) fn trouble(&self) -> Option<String> {
        let report = &self.report;
        match self.exit() {
            Exit::Violation => report.stories.first().map(|story| format!("{}: {}", story.rule, story.finding.message)),
            Exit::Damage => report.damage.clone(),
            Exit::Inconclusive => report.missing.first().cloned(),
            Exit::Missed => Some(self.missed().map(words::judged).collect::<Vec<_>>().join("; ")),
            Exit::Success => None,
        }
    }

    fn remarks(&self) -> Section {
        let report = &self.report;
        let lists = [
            ("Damage", report.damage.as_slice()),
            ("Missing evidence", &report.missing),
            ("Warnings", &report.warnings),
            ("Notes", &report.notes),
        ];
        let blocks = lists.map(|(label, items)| Block::list(label, capped(items.iter().cloned(), REMARKS_SHOWN)));
        Section::new("Evidence", blocks.into_iter().flatten())
    }

    fn commands(&self) -> impl Iterator<Item = Block> {
        let commands = self.runs.iter().map(|run| &run.command).filter(|command| !command.is_empty());
        commands.take(4).map(|command| Block::Command("Repeat the run", Text::command(command)))
    }

    fn repetition(&self) -> Section {
        Section::new("Reproduce", self.commands().filter(|_| self.verdict() == Verdict::Fail))
    }

    fn disturbances(&self) -> Section {
        let mut blocks = Vec::new();
        if !self.faults.is_empty() {
            blocks.push(Block::line(format!("Faults injected: {}", words::tally(self.fault_counts()))));
        }
        let left_out = self.left_out().map(|left_out| format!("{} ({})", left_out.fault, left_out.reason));
        blocks.extend(Block::list("Faults left out", capped(left_out, REMARKS_SHOWN)));
        let unanswered = &self.report.unanswered;
        if !unanswered.is_empty() {
            let (count, fates) = (grouped(unanswered.len() as u64), words::tally(self.fate_counts()));
            blocks.push(Block::line(format!("Never answered: {count}. By the log: {fates}")));
            let first = unanswered.iter().take(FATES_SHOWN).map(|operation| {
                format!("{}: {}", operation.xid.request(&operation.key, operation.op.borrowed()), operation.fate).into()
            });
            blocks.extend(Block::list("From unanswered.csv", first.collect()));
        }
        Section::new("Faults and unanswered operations", blocks)
    }

    fn gates(&self) -> Section {
        Section::new("Gates", Block::list("Thresholds", capped(self.thresholds.iter().map(words::judged), 50)))
    }

    fn location(&self) -> Section {
        Section::new("Files", [Block::line(words::location(&self.folder))])
    }

    fn settings(&self) -> Section {
        let Some(run) = self.runs.first() else { return Section::new("Settings", []) };
        let pairs = run.settings.iter().chain(&run.versions).map(|(name, value)| format!("{name}={value}"));
        let all: Vec<_> = pairs.chain(run.seed.map(|seed| format!("seed={seed}"))).collect();
        let line = (!all.is_empty()).then(|| Block::Line(Text::within(&all.join(", "), 4000)));
        Section::new("Settings", line.into_iter().chain(self.commands().filter(|_| self.verdict() != Verdict::Fail)))
    }
}
