mod explain;
mod replicas;

use std::{fs, num::NonZeroU32, path::PathBuf};

use anyhow::{Context, ensure};
use kafkatable::{Description, Shard, client::Address};
use kafkatable_checker::{Evidence, HistoryFile};
use kafkatable_kafka::ClusterLog;
use kafkatable_log::{FolderLog, JoinedLog, Log};
use kafkatable_runfolder::RunFolder;

use self::explain::ExplainArgs;
use crate::{
    args::{self, CheckArgs, Format, KafkaArgs, TlsArgs},
    check::{self, segments_in},
};

/// Replay a log, and verify every answer, snapshot and state against it. It only reads the log
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").args(["folders", "kafka", "log"]).multiple(true).required(true),
    after_help = "\
Examples:
  kafkatable checker results/latest
  kafkatable checker --kafka localhost:9092 --prefix shop. --replicas localhost:3333
  kafkatable checker --log /var/lib/kafka --history mine.csv
  kafkatable checker --kafka localhost:9092 --explain till-7:4711"
)]
pub struct Args {
    /// Run folders. Those of several generators on one table are merged
    #[arg(value_name = "RUN_DIR")]
    folders: Vec<PathBuf>,
    /// Read the log from this Kafka
    #[arg(long, value_name = "ADDR", conflicts_with = "log")]
    kafka: Option<String>,
    /// Read the log from segment files: an export, or a broker's data folder
    #[arg(long, value_name = "DIR")]
    log: Option<PathBuf>,
    /// The table, if the log holds several and neither a run folder nor, with --kafka, --replicas tells
    #[arg(long, value_parser = args::prefix)]
    prefix: Option<String>,
    /// Check only this shard, such as 2/8. The reports then go into a new folder
    #[arg(long, value_name = "NUMBER/COUNT")]
    shard: Option<Shard>,
    /// A history to check, instead of the run folder's. Each file has its own clock
    #[arg(long, value_name = "FILE")]
    history: Vec<PathBuf>,
    /// Records between snapshots [default: what the snapshots show]
    #[arg(long, value_name = "X", value_parser = args::snapshot_every)]
    snapshot_every: Option<NonZeroU32>,
    /// Also compare the states of these running replicas
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',')]
    replicas: Vec<Address>,
    /// Where the reports go [default: RUN_DIR, or else a new folder under results/]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    explain: ExplainArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    settings: KafkaArgs,
}

impl Args {
    pub fn run(mut self) -> anyhow::Result<u8> {
        self.folders = distinct_runs(&self.folders)?;
        let mut evidence = self.evidence()?;
        let tls = self.tls.load()?;
        let replicas = replicas::add_states(&self.replicas, tls.as_ref(), &mut evidence);
        // A folder may hold a copy of the replicas' log that was made under another prefix.
        let is_live = evidence.log_is_live;
        let by_replicas = replicas.iter().map(|replica| &replica.holding.prefix).filter(|_| is_live);
        let told = evidence.runs.iter().map(|run| &run.prefix).chain(by_replicas);
        let mut logs = self.open_logs(self.prefix.as_ref().or(told.flatten().next()).map(String::as_str))?;
        if let Some(topics) = logs.first().map(Log::topics) {
            let table = Description { prefix: is_live.then(|| topics.prefix().to_owned()), ..topics.description() };
            for replicas::Replica { address, holding, .. } in &replicas {
                ensure!(holding.fits_with(&table), "{address} holds {holding}, but the log is of {table}");
            }
        }
        if let Some(shard) = self.shard {
            logs.retain(|log| log.topics().shard() == shard);
            ensure!(!logs.is_empty(), "there is no log of shard {shard}");
        }
        if self.explain.is_asked() {
            if let Some(kept) = logs.iter().find_map(Log::kept_prefix) {
                self.explain.refuse_beside(kept)?;
            }
            return self.explain.answer(&mut logs);
        }
        evidence.missing.extend(replicas::find_stuck(&replicas, tls.as_ref(), &mut logs)?);
        if logs.is_empty() {
            ensure!(!evidence.histories.is_empty(), "{} holds no log/ and no history.csv", self.folders[0].display());
            evidence.missing.push("there is no log to check against; give --kafka or --log".to_owned());
        }
        let output = match (&self.output, &self.folders[..]) {
            (Some(path), _) => fs::create_dir_all(path)
                .map(|()| path.clone())
                .with_context(|| format!("cannot create {}", path.display()))?,
            // A folder of segments belongs to a broker or a backup, and one shard's verdict must not replace a run's.
            (None, [only]) if segments_in(only).as_ref() != Some(only) && self.shard.is_none() => only.clone(),
            (None, _) => RunFolder::create(None)?.path().to_owned(),
        };
        let results = check::evidence(&self.check, evidence, &mut logs, self.shard.is_some(), &output)?;
        self.format.print(|| results.text(), || results.json(), || results.markdown())?;
        Ok(results.exit_code())
    }

    fn evidence(&self) -> anyhow::Result<Evidence> {
        let mut evidence = Evidence {
            snapshot_every: self.snapshot_every.map(NonZeroU32::get),
            log_is_live: self.kafka.is_some(),
            ..Evidence::default()
        };
        for folder in &self.folders {
            evidence.add_folder(&RunFolder::at(folder))?;
        }
        if !self.history.is_empty() {
            evidence.histories.retain(|file| file.is_probe);
            // Given beside one run folder, they are taken to be of that run.
            let run = (evidence.runs.len() == 1).then_some(0);
            evidence.histories.extend(self.history.iter().map(|path| HistoryFile {
                path: path.clone(),
                run,
                ..HistoryFile::default()
            }));
        }
        Ok(evidence)
    }

    fn open_logs(&self, prefix: Option<&str>) -> anyhow::Result<Vec<Box<dyn Log>>> {
        if let Some(cluster) = self.settings.connect_if_given(self.kafka.as_deref())? {
            return Ok(ClusterLog::open(&cluster, prefix)?.into_iter().map(|log| Box::new(log) as _).collect());
        }
        let paths: Vec<_> = match &self.log {
            Some(path) => vec![segments_in(path).unwrap_or_else(|| path.clone())],
            None => self.folders.iter().filter_map(|folder| segments_in(folder)).collect(),
        };
        let logs = paths.iter().map(|path| FolderLog::open(path, prefix)).collect::<Result<Vec<_>, _>>()?;
        Ok(JoinedLog::by_shard(logs.into_iter().flatten().collect())?
            .into_iter()
            .map(|log| Box::new(log) as _)
            .collect())
    }
}

/// The folders without repeats, each of which must exist and hold one run.
fn distinct_runs(folders: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    let mut seen = Vec::new();
    let mut distinct = Vec::new();
    for folder in folders {
        let real = fs::canonicalize(folder).with_context(|| format!("cannot read {}", folder.display()))?;
        ensure!(real.is_dir(), "{} is not a folder; a history goes after --history", folder.display());
        let first = RunFolder::at(folder).numbered(1);
        ensure!(
            !first.path().exists(),
            "{} holds a series of runs; check one, such as {}",
            folder.display(),
            first.path().display()
        );
        if !seen.contains(&real) {
            seen.push(real);
            distinct.push(folder.clone());
        }
    }
    Ok(distinct)
}
