//! What a comparison reads of finished runs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
};

use kafkatable_checker::Verdict;
use kafkatable_runfolder::{Error, Generator, RunFolder, latency::Figures};
use serde::Deserialize;

use crate::{exit::Exit, files::FORMAT};

pub struct Recorded {
    pub folder: PathBuf,
    pub settings: BTreeMap<String, String>,
    pub figures: Option<Figures>,
    pub has_failed: bool,
    pub is_unchecked: bool,
    pub was_limited_by_generator: bool,
    /// Why its figures cannot be relied on.
    pub flaw: Option<&'static str>,
}

#[derive(Deserialize)]
struct Summary {
    format: u32,
    verdict: String,
    exit_code: u8,
    latency: Option<Figures>,
    generator: Option<Generator>,
}

impl Recorded {
    /// Each path is a run's folder or a series'. A run that is named twice counts once, or it would pass for low noise.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let (mut runs, mut seen) = (Vec::new(), BTreeSet::new());
        for path in paths {
            let whole = RunFolder::at(path);
            let mut folders: Vec<_> =
                (1..).map(|number| whole.numbered(number)).take_while(|run| run.path().is_dir()).collect();
            if folders.is_empty() {
                folders.push(whole);
            }
            for folder in folders {
                if seen.insert(fs::canonicalize(folder.path()).map_err(Error::at(folder.path()))?) {
                    runs.push(Self::read(&folder)?);
                }
            }
        }
        Ok(runs)
    }

    fn read(folder: &RunFolder) -> Result<Self, Error> {
        let path = folder.summary();
        let text = fs::read_to_string(&path).map_err(Error::at(&path))?;
        let summary: Summary = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::at(&path))?;
        if summary.format > FORMAT {
            let reason = format!("its format is {}, and this kafkatable reads up to {FORMAT}", summary.format);
            return Err(Error::at(&path)(reason));
        }
        let run = folder.read_run()?;
        let figures = summary.latency.filter(|figures| figures.ops_per_s > 0.0 && figures.p50_us > 0.0);
        let generator = summary.generator.or_else(|| run.as_ref()?.generator.clone()).unwrap_or_default();
        let is_inconclusive = summary.verdict == Verdict::Inconclusive.name()
            || [Exit::Damage, Exit::Inconclusive].map(Exit::code).contains(&summary.exit_code);
        let flaws = [
            (generator.interrupted || run.as_ref().is_some_and(|run| run.unfinished), "was interrupted"),
            (is_inconclusive, "was inconclusive"),
            (figures.is_none(), "has no answered operation"),
            (run.is_none(), "has no run.json, so its settings are unknown"),
        ];
        Ok(Self {
            folder: folder.path().to_owned(),
            settings: run.map(|run| run.settings).unwrap_or_default(),
            figures,
            has_failed: summary.verdict == Verdict::Fail.name(),
            is_unchecked: summary.verdict == Verdict::Unchecked.name(),
            was_limited_by_generator: generator.was_bottleneck(),
            flaw: flaws.into_iter().find_map(|(applies, flaw)| applies.then_some(flaw)),
        })
    }
}
