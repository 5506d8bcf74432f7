//! What makes a check fail.

use anyhow::bail;
use kafkatable::Kind;
use kafkatable_checker::Rule;
use kafkatable_runfolder::{Run, Threshold};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Check")]
pub struct CheckArgs {
    /// Warnings fail too
    #[arg(long)]
    pub strict: bool,
    /// Waive a rule; the verdict says so
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub allow: Vec<Rule>,
    /// Exit with 4 unless this holds: 'p99<20ms', 'get.p99.9<5ms', 'mean<1ms', 'max<1s', 'rate>5000', 'errors<1%'
    #[arg(long, value_name = "TEST", value_delimiter = ',')]
    pub threshold: Vec<Threshold>,
}

impl CheckArgs {
    /// A threshold on a call that this kind of table lacks could only be missed, and only after the whole load.
    pub fn refuse_thresholds_beside(&self, kind: Kind) -> anyhow::Result<()> {
        let is_beside = |threshold: &&Threshold| threshold.method().is_some_and(|method| method.kind() != kind);
        self.threshold
            .iter()
            .find(is_beside)
            .map_or(Ok(()), |threshold| bail!("--threshold {threshold}: {}", kind.refusal()))
    }

    /// Stores the flags with a run, so that a later check of its folder gives the same verdict.
    pub fn store(&self, run: &mut Run) {
        run.strict = self.strict;
        run.allow = self.allow.iter().map(Rule::to_string).collect();
        run.thresholds = self.threshold.iter().map(Threshold::to_string).collect();
    }
}
