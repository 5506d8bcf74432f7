//! Several runs: a sweep over one setting, or repeats.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use kafkatable_checker::Verdict;
use kafkatable_protocol::text::counted;
use kafkatable_runfolder::{
    Error, Generator, RunFolder,
    latency::Figures,
    sheet::{self, Sheet},
};
use serde_json::json;

use crate::{
    Results,
    chart::{Axis, Curve, Plot, Unit},
    document::{Block, Document, Section, TableRow, Tone, capped},
    exit::Exit,
    files::{FORMAT, Files, PAGE},
    junit::{Case, Status, Suite},
    words::{self, FIGURE_COLUMNS, figure_cells},
};

const REMARKS_SHOWN: usize = 20;
const NO_RUNS: &str = "no run was completed";
const INTERRUPTED: &str = "the series was interrupted";

pub struct Series {
    parameter: Option<String>,
    folder: PathBuf,
    runs: Vec<Member>,
    reservations: BTreeSet<String>,
    is_interrupted: bool,
}

/// What is kept of a run, whose findings and histograms may be large.
struct Member {
    /// That of its folder.
    name: String,
    value: Option<String>,
    verdict: Verdict,
    exit: Exit,
    tone: Tone,
    figures: Option<Figures>,
    remarks: Vec<String>,
    suite: Suite,
}

impl Series {
    /// `parameter` is the setting that a sweep varies, and `None` for plain repeats.
    pub fn new(parameter: Option<&str>, folder: &Path) -> Self {
        let parameter = parameter.map(str::to_owned);
        Self {
            parameter,
            folder: folder.to_owned(),
            runs: Vec::new(),
            reservations: BTreeSet::new(),
            is_interrupted: false,
        }
    }

    /// Notes that a run was cut short, or that some were never started.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Adds the next run, which lies in `run-1`, `run-2` and so on, with its value of the parameter.
    pub fn push(&mut self, value: Option<String>, results: &Results) {
        let name = RunFolder::at("").numbered(self.runs.len() + 1).path().display().to_string();
        let generator = results.generator();
        let remarks =
            [results.trouble(), generator.is_some_and(Generator::was_bottleneck).then(|| words::BOTTLENECK.to_owned())];
        self.is_interrupted |= generator.is_some_and(|generator| generator.interrupted);
        self.reservations.extend(results.reservations());
        self.runs.push(Member {
            value,
            verdict: results.verdict(),
            exit: results.exit(),
            tone: results.tone(),
            figures: results.figures(),
            remarks: remarks.into_iter().flatten().map(|remark| format!("{name}: {remark}")).collect(),
            suite: results.suite(&format!("kafkatable.{name}")),
            name,
        });
    }

    /// The worst of the runs', in the order 1, 2, 3, 4. A series that lacks runs is inconclusive.
    pub fn exit_code(&self) -> u8 {
        self.exit().code()
    }

    fn exit(&self) -> Exit {
        let of_runs = self.runs.iter().map(|run| (true, run.exit));
        Exit::worst(of_runs.chain([(self.shortfall().is_some(), Exit::Inconclusive)]))
    }

    fn shortfall(&self) -> Option<&'static str> {
        if self.runs.is_empty() { Some(NO_RUNS) } else { self.is_interrupted.then_some(INTERRUPTED) }
    }

    /// Writes `sweep.csv` or `repeats.csv` and the reports into the folder, `summary.json` last.
    pub fn write(&self) -> Result<(), Error> {
        let mut junit: Vec<_> = self.runs.iter().map(|run| run.suite.clone()).collect();
        if let Some(shortfall) = self.shortfall() {
            let cases = vec![Case::new("check", "evidence", Status::Error, shortfall)];
            junit.push(Suite { name: "kafkatable".into(), cases });
        }
        let files = Files { junit, markdown: self.markdown(), page: self.document(), json: self.json() };
        files.write(&self.folder, || self.write_sheet())
    }

    pub fn text(&self) -> String {
        self.brief().text()
    }

    /// The same as `summary.json`.
    pub fn json(&self) -> String {
        let runs = self.runs.iter().map(|run| {
            let all = run.figures.unwrap_or_default();
            json!({
                "folder": run.name,
                "value": run.value,
                "verdict": run.verdict.name(),
                "exit_code": run.exit.code(),
                "operations": all.count,
                "ops_per_s": all.ops_per_s,
                "errors": all.errors,
                "latency": run.figures,
            })
        });
        crate::escape::json(&json!({
            "format": FORMAT,
            "verdict": self.verdict().name(),
            "exit_code": self.exit_code(),
            "parameter": self.parameter,
            "runs": runs.collect::<Vec<_>>(),
            "folder": self.folder.to_string_lossy(),
        }))
    }

    pub fn markdown(&self) -> String {
        self.brief().markdown()
    }

    fn worst(&self) -> Option<&Member> {
        self.runs.iter().min_by_key(|run| (run.exit, run.verdict == Verdict::Pass))
    }

    fn verdict(&self) -> Verdict {
        let worst_first = [Verdict::Fail, Verdict::Inconclusive, Verdict::Unchecked, Verdict::Pass];
        let occurs = |&verdict: &Verdict| {
            (verdict == Verdict::Inconclusive && self.is_interrupted)
                || self.runs.iter().any(|run| run.verdict == verdict)
        };
        worst_first.into_iter().find(occurs).unwrap_or(Verdict::Inconclusive)
    }

    fn headline(&self) -> String {
        if self.runs.is_empty() {
            return NO_RUNS.to_owned();
        }
        let count = |holds: &dyn Fn(&Member) -> bool| self.runs.iter().filter(|run| holds(run)).count() as u64;
        let (all, alike) = (self.runs.len() as u64, count(&|run| run.verdict == self.verdict()));
        let missed = count(&|run| run.exit == Exit::Missed);
        let share = if (1..all).contains(&alike) { format!("{alike} of ") } else { String::new() };
        let sweep = self.parameter.as_ref().map(|name| format!(" in a sweep over {name}")).unwrap_or_default();
        let first_trouble =
            self.worst().filter(|run| run.exit == Exit::Inconclusive).and_then(|run| run.remarks.first());
        let mut parts: Vec<_> = self.shortfall().map(str::to_owned).or(first_trouble.cloned()).into_iter().collect();
        parts.push(format!("{share}{}{sweep}", counted(all, "run")));
        parts.extend((self.verdict() == Verdict::Unchecked).then(|| words::HOW_TO_CHECK.to_owned()));
        parts.extend(self.reservations.iter().cloned());
        parts.extend((missed > 0).then(|| format!("{} missed a threshold", counted(missed, "run"))));
        parts.join("; ")
    }

    fn brief(&self) -> Document {
        let mut document = self.document();
        document.sections.push(Section::new("Files", [Block::line(words::location(&self.folder))]));
        document
    }

    fn document(&self) -> Document {
        let rows = self.runs.iter().map(|run| {
            let head = self.head(&run.name, run.value.as_deref(), words::verdict(run.verdict)).map(str::to_owned);
            TableRow {
                tone: (run.exit != Exit::Success).then_some(run.tone),
                link: Some(format!("{}/{PAGE}", run.name)),
                ..TableRow::new(head.chain(run.figures.iter().flat_map(figure_cells)))
            }
        });
        let head: Vec<_> = self.head("run", self.parameter.as_deref(), "verdict").collect();
        let table = Block::table(&[&head[..], &FIGURE_COLUMNS].concat(), head.len(), rows);
        let remarks = capped(self.runs.iter().flat_map(|run| run.remarks.clone()), REMARKS_SHOWN);
        Document {
            verdict: words::verdict(self.verdict()),
            tone: self.worst().filter(|run| run.exit == self.exit()).map_or(Tone::Doubtful, |run| run.tone),
            headline: self.headline().into(),
            sections: vec![Section::new(
                "Runs",
                [self.curve(), table, Block::list("Remarks", remarks)].into_iter().flatten(),
            )],
        }
    }

    /// The cells that begin a row. Only a sweep has a column for the value.
    fn head<'a>(
        &self,
        run: &'a str,
        value: Option<&'a str>,
        verdict: &'a str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        [Some(run), self.parameter.is_some().then(|| value.unwrap_or_default()), Some(verdict)].into_iter().flatten()
    }

    fn curve(&self) -> Option<Block> {
        let measured: Vec<_> = self.runs.iter().filter_map(|run| Some((run, run.figures?))).collect();
        measured.first()?;
        let curve = |name, height: fn(&Figures) -> f64| {
            let mut points = Vec::new();
            for (run, figures) in &measured {
                // Each round of a repeated sweep is a line of its own, and plain repeats are points.
                points.extend((run.value == measured[0].0.value && !points.is_empty()).then_some(None));
                points.push(Some((figures.ops_per_s, height(figures))));
            }
            Curve { name, points }
        };
        let curves = [curve("p50", |figures| figures.p50_us), curve("p99", |figures| figures.p99_us)];
        let x = Axis::from_zero(measured.iter().map(|(_, figures)| figures.ops_per_s), Unit::Count);
        let labels = measured.iter().map(|(run, figures)| {
            let setting = self.parameter.as_ref().zip(run.value.as_ref());
            (
                (figures.ops_per_s, figures.p99_us),
                setting.map_or(run.name.clone(), |(name, value)| format!("{name}={value}")),
            )
        });
        let plot = Plot::new("Latency against operations a second", x, Axis::latency(Curve::heights(&curves)), &curves);
        Some(Block::Plot(plot.labelled(labels)))
    }

    fn write_sheet(&self) -> Result<(), Error> {
        let path = self.folder.join(if self.parameter.is_some() { "sweep.csv" } else { "repeats.csv" });
        let parameter = self.parameter.as_deref().map(sheet::text);
        let mut sheet = Sheet::create(path, self.head("run", parameter.as_deref(), "verdict").chain(Figures::COLUMNS))?;
        for run in &self.runs {
            let head = self.head(&run.name, run.value.as_deref(), run.verdict.name()).map(sheet::text);
            sheet.row(head.chain(run.figures.unwrap_or_default().cells()))?;
        }
        sheet.flush()
    }
}
