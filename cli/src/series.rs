//! Runs a load once, several times, or once for each value of a sweep, and reports.

use std::{num::NonZeroU32, path::PathBuf, str::FromStr};

use anyhow::Context;
use kafkatable_loadgen::{Load, Rate};
use kafkatable_report::{Results, Series};
use kafkatable_runfolder::RunFolder;
use tokio_util::sync::CancellationToken;

use crate::{args::Format, system};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct SeriesArgs {
    /// One run for each value, and the latency against throughput curve: clients=1,8,64 or rate=1000,5000
    #[arg(long, value_name = "NAME=VALUES")]
    sweep: Option<Sweep>,
    /// Run this many times, for `compare`
    #[arg(long, value_name = "N")]
    repeat: Option<NonZeroU32>,
    /// The run folder [default: a new one under results/]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone)]
struct Sweep {
    name: &'static str,
    values: Vec<(String, Change)>,
}

#[derive(Clone, Copy)]
enum Change {
    Clients(NonZeroU32),
    Rate(Rate),
}

impl FromStr for Sweep {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        type Parse = fn(&str) -> Result<Change, String>;
        let (name, parse, values): (_, Parse, _) = match text.split_once('=') {
            Some(("clients", values)) => ("clients", |value| crate::args::clients(value).map(Change::Clients), values),
            Some(("rate", values)) => ("rate", |value| Ok(Change::Rate(value.parse()?)), values),
            _ => return Err("write clients=1,8,64 or rate=1000,5000".to_owned()),
        };
        let values = values.split(',').map(str::trim).map(|value| Ok((value.to_owned(), parse(value)?)));
        Ok(Self { name, values: values.collect::<Result<_, String>>()? })
    }
}

impl SeriesArgs {
    /// Returns the exit code.
    pub fn run(
        &self,
        load: &Load,
        mut once: impl FnMut(&Load, &RunFolder, &CancellationToken) -> anyhow::Result<Results>,
    ) -> anyhow::Result<u8> {
        let stop = system::stop_on_signal("stopping: finishing what is under way, then checking; once more quits")?;
        let folder = RunFolder::create(self.output.as_deref())?;
        if self.sweep.is_none() && self.repeat.is_none() {
            let results = once(load, &folder, &stop)?;
            self.format.print(|| results.text(), || results.json(), || results.markdown())?;
            return Ok(results.exit_code());
        }
        let values: Vec<_> = self.sweep.as_ref().map_or(vec![None], |sweep| sweep.values.iter().map(Some).collect());
        let count = values.len() * self.repeat.map_or(1, NonZeroU32::get) as usize;
        let mut series = Series::new(self.sweep.as_ref().map(|sweep| sweep.name), folder.path());
        // Repeats go round all values, so that a drift of the machine falls on each alike.
        for (number, value) in (1..=count).zip(values.iter().cycle()) {
            if stop.is_cancelled() {
                series.interrupt();
                break;
            }
            let load = match value {
                Some((_, Change::Clients(clients))) => Load { clients: *clients, ..load.clone() },
                Some((_, Change::Rate(rate))) => Load { rate: Some(*rate), ..load.clone() },
                None => load.clone(),
            };
            system::say(format_args!("run {number} of {count}"));
            let results = once(&load, &RunFolder::create(Some(folder.numbered(number).path()))?, &stop)
                .with_context(|| format!("run {number}"))?;
            series.push(value.map(|(text, _)| text.clone()), &results);
        }
        series.write()?;
        self.format.print(|| series.text(), || series.json(), || series.markdown())?;
        Ok(series.exit_code())
    }
}
