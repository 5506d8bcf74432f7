use std::path::PathBuf;

use kafkatable_report::Comparison;

use crate::args::{self, Format};

/// Compare the figures of two sets of runs, with their noise
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  kafkatable run --repeat 5 -o base    # then, with the new build:
  kafkatable run --repeat 5 -o new
  kafkatable compare base new --max-regression 10%")]
pub struct Args {
    /// A folder from --repeat, or run folders joined by commas
    #[arg(value_name = "BASE")]
    base: PathBuf,
    /// The same for the new runs
    #[arg(value_name = "NEW")]
    new: PathBuf,
    /// Exit with 4 if throughput or the median is worse by more than this, and with 3 if noise hides that
    #[arg(long, value_name = "SHARE", value_parser = args::share)]
    max_regression: Option<f64>,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let [base, new] = [self.base, self.new].map(|side| match side.to_str().filter(|_| !side.exists()) {
            Some(list) => list.split(',').map(PathBuf::from).collect(),
            None => vec![side],
        });
        let comparison = Comparison::new(&base, &new, self.max_regression)?;
        self.format.print(|| comparison.text(), || comparison.json(), || comparison.markdown())?;
        Ok(comparison.exit_code())
    }
}
