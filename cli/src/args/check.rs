//! What makes a check fail, and the one path from evidence to reports.

use std::{fs, path::Path};

use kafkatable::text::Printable;
use kafkatable_checker::{Evidence, Options, Policy, Report, Rule, check};
use kafkatable_kafka::{FolderLog, Log};
use kafkatable_report::Results;
use kafkatable_runfolder::{Run, RunFolder, Threshold};

use crate::{progress::Line, system::say};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Check")]
pub struct CheckArgs {
    /// Warnings fail too
    #[arg(long)]
    strict: bool,
    /// Waive a rule; the verdict says so
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    allow: Vec<Rule>,
    /// Exit with 4 unless this holds: 'p99<20ms', 'get.p99.9<5ms', 'mean<1ms', 'max<1s', 'rate>5000', 'errors<1%'
    #[arg(long, value_name = "TEST", value_delimiter = ',')]
    threshold: Vec<Threshold>,
}

impl CheckArgs {
    /// Stores the flags with a run, so that a later check of its folder gives the same verdict.
    pub fn store(&self, run: &mut Run) {
        run.strict = self.strict;
        run.allow = self.allow.iter().map(Rule::to_string).collect();
        run.thresholds = self.threshold.iter().map(Threshold::to_string).collect();
    }

    /// Checks a run folder just as `checker` would.
    pub fn check_folder(folder: &RunFolder) -> anyhow::Result<Results> {
        let mut evidence = Evidence::default();
        evidence.add_folder(folder)?;
        Self::default().check(evidence, &mut FolderLog::open(&folder.log(), None)?, false, folder.path())
    }

    /// Checks under these flags and those that the runs stored, and writes the reports into `output`. `is_partial`
    /// says that some shards' logs were left out on purpose.
    pub fn check(
        &self,
        evidence: Evidence,
        logs: &mut [impl Log],
        is_partial: bool,
        output: &Path,
    ) -> anyhow::Result<Results> {
        // If this check breaks off, an earlier pass must not be taken for its result.
        for report in ["summary.json", "summary.md", "junit.xml", "report.html", "violations.csv", "unanswered.csv"] {
            _ = fs::remove_file(output.join(report));
        }
        let mut policy =
            Policy { strict: self.strict || evidence.runs.iter().any(|run| run.strict), allow: self.allow.clone() };
        for rule in evidence.runs.iter().flat_map(|run| &run.allow) {
            policy
                .allow
                .push(rule.parse().map_err(|problem| anyhow::anyhow!("run.json allows {rule:?}, but {problem}"))?);
        }
        policy.allow.sort();
        policy.allow.dedup();
        let line = Line::new();
        let progress = |done, all| line.show_replay(done, all);
        let options = Options {
            policy,
            latency_folder: Some(output),
            list_snapshots: false,
            is_partial,
            progress: Some(&progress),
        };
        let report = check(&evidence, logs, &options)?;
        self.report(report, evidence, output)
    }

    /// Thresholds on the command line replace those that the runs stored.
    pub fn report(&self, report: Report, evidence: Evidence, output: &Path) -> anyhow::Result<Results> {
        let mut thresholds = self.threshold.clone();
        for text in evidence.runs.iter().flat_map(|run| &run.thresholds).filter(|_| self.threshold.is_empty()) {
            let threshold =
                text.parse().map_err(|problem| anyhow::anyhow!("run.json has the threshold {text:?}: {problem}"))?;
            if !thresholds.contains(&threshold) {
                thresholds.push(threshold);
            }
        }
        report.damage.iter().for_each(|damage| say(format_args!("error: {}", Printable(damage))));
        let results = Results::new(report, evidence.runs, evidence.faults, &thresholds, output);
        results.write()?;
        Ok(results)
    }
}
