//! A comparison in words.

use kafkatable_protocol::text::counted;

use super::{Change, Comparison, Gate, Metric, Recorded};
use crate::{
    document::{Block, Document, Section, TableRow, Tone, capped},
    exit::Exit,
    words::percent,
};

const PROBLEMS_SHOWN: usize = 30;

impl Comparison {
    pub(super) fn verdict(&self) -> &'static str {
        match self.exit() {
            Exit::Violation => "FAIL",
            Exit::Damage | Exit::Inconclusive => "INCONCLUSIVE",
            Exit::Missed => "REGRESSION",
            Exit::Success if self.max_regression.is_some() => "PASS",
            Exit::Success => "COMPARED",
        }
    }

    pub(super) fn document(&self) -> Document {
        let rows = self.changes.iter().map(|(metric, change)| {
            let noise = match change.noise() {
                None => "unknown".to_owned(),
                Some(1.0..) => "over 100%".to_owned(),
                Some(noise) => format!("±{}", percent(noise)),
            };
            let (name, reading) = (metric.name.to_owned(), self.reading(metric, change).to_owned());
            let share = format!("{:+.1}%", 100.0 * change.share());
            TableRow::new([name, reading, (metric.show)(change.base), (metric.show)(change.new), share, noise])
        });
        let blocks = [
            Block::table(&["figure", "result", "base", "new", "change", "noise"], 2, rows),
            Block::list("Problems", capped(self.problems(), PROBLEMS_SHOWN)),
            Block::list("Notes", capped(self.notes(), PROBLEMS_SHOWN)),
        ];
        Document {
            verdict: self.verdict(),
            tone: Tone::of(self.exit()),
            headline: self.headline().into(),
            sections: vec![Section::new("Changes", blocks.into_iter().flatten())],
        }
    }

    fn headline(&self) -> String {
        let [base, new] =
            [(&self.base, "base run"), (&self.new, "new run")].map(|(runs, noun)| counted(runs.len() as u64, noun));
        let names = |gate| self.names_at(gate).join(" and ");
        let outcome = match (self.exit(), self.max_regression.map(percent)) {
            (Exit::Violation, _) => "a run failed its check".to_owned(),
            _ if !self.is_comparable() => "these runs cannot be compared".to_owned(),
            (_, None) => "no limit was set".to_owned(),
            (Exit::Success, Some(limit)) => format!("{} within the limit of {limit}", names(Gate::Within)),
            (Exit::Missed, Some(limit)) => format!("{} worse by more than {limit}", names(Gate::Regressed)),
            (_, Some(limit)) => format!(
                "too much noise in {} to judge a limit of {limit}; use more runs (--repeat), or longer ones",
                names(Gate::TooNoisy)
            ),
        };
        format!("{outcome} ({base}, {new})")
    }

    fn reading(&self, metric: &Metric, change: &Change) -> &'static str {
        match (self.gate(metric, change), change.is_worse()) {
            _ if change.noise().is_none() => "cannot tell",
            (Some(Gate::Regressed), _) => "worse, beyond the limit",
            (Some(Gate::TooNoisy), _) => "too noisy to tell",
            (Some(Gate::Within), Some(true)) => "worse, within the limit",
            (None, Some(true)) if self.max_regression.is_some() => "worse, not gated",
            (_, Some(true)) => "worse",
            (_, Some(false)) => "better",
            (_, None) => "within the noise",
        }
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let settings = self.differences().into_iter().map(|difference| {
            let [base, new] = [difference.base, difference.new].map(|values| Vec::from_iter(values).join(" and "));
            format!("the setting {} differs: {base} in base, {new} in new", difference.setting)
        });
        let flaws = self.runs().filter_map(|run| {
            let flaw = if run.has_failed { "failed its check" } else { run.flaw? };
            Some(format!("the run in {} {flaw}", run.folder.display()))
        });
        flaws.chain(settings).collect()
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let among = |holds: fn(&Recorded) -> bool, what: &str| {
            let count = self.runs().filter(|run| holds(run)).count() as u64;
            (count > 0).then(|| format!("{what} in {}", counted(count, "run")))
        };
        let is_single = self.base.len() < 2 || self.new.len() < 2;
        let notes = [
            is_single.then(|| "noise is unknown unless each side has several runs; --repeat 5 makes them".to_owned()),
            among(|run| run.is_unchecked, "the answers were not checked"),
            among(|run| run.was_limited_by_generator, "the generator was the bottleneck"),
        ];
        notes.into_iter().flatten().collect()
    }
}
