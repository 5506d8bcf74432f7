mod reach;

use std::slice;

use anyhow::{bail, ensure};
use kafkatable::{Description, client::Address, text::counted};
use kafkatable_checker::{Evidence, Report, Verdict};
use kafkatable_harness::LogCopy;
use kafkatable_kafka::ClusterLog;
use kafkatable_loadgen::Load;
use kafkatable_log::{Log, lacking_shards};
use kafkatable_report::Results;
use kafkatable_runfolder::RunFolder;
use tokio_util::sync::CancellationToken;

use self::reach::Reached;
use crate::{
    args::{self, CheckArgs, Defaults, KafkaArgs, LoadArgs, TlsArgs},
    check,
    progress::Line,
    run_file,
    series::SeriesArgs,
    system,
};

/// Drive replicas that are running, and record every answer and its latency. It keeps to keys under loadgen/
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kafkatable loadgen localhost:3333 localhost:3334 -c 512 -d 30s
  kafkatable loadgen localhost:3333 --rate 5000 --kafka localhost:9092 --prefix shop.")]
pub struct Args {
    /// They tell what the table holds. With shards, give at least one of each
    #[arg(value_name = "HOST:PORT", value_delimiter = ',', required = true)]
    replicas: Vec<Address>,
    /// Check the run against this Kafka when it ends, from the last snapshot before it began
    #[arg(long, value_name = "ADDR")]
    kafka: Option<String>,
    /// The table, if Kafka holds several and the replicas do not tell
    #[arg(long, value_parser = args::prefix, requires = "kafka")]
    prefix: Option<String>,
    /// Copy the users' keys, values and client ids into the run folder too. By default they are left out
    #[arg(long, requires = "kafka")]
    whole_log: bool,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    series: SeriesArgs,
    #[command(flatten)]
    tls: TlsArgs,
    #[command(flatten)]
    settings: KafkaArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let cluster = self.settings.connect_if_given(self.kafka.as_deref())?;
        let cluster_id = cluster.as_ref().and_then(|cluster| cluster.id());
        let reached = reach::reach(&self.replicas, self.tls.load()?)?;
        let table = &reached.table;
        let prefix = self.prefix.as_deref().or(table.prefix.as_deref());
        let mut logs = cluster.as_ref().map_or(Ok(Vec::new()), |cluster| ClusterLog::open(cluster, prefix))?;
        if let Some(topics) = logs.first().map(Log::topics) {
            let in_kafka = Description { cluster: cluster_id.clone(), ..topics.description() };
            ensure!(in_kafka.fits_with(table), "the replicas hold {table}, but the log is of {in_kafka}");
            lacking_shards(&logs).first().map_or(Ok(()), |shard| bail!("this Kafka has no log of shard {shard}"))?;
        }
        self.check.refuse_thresholds_beside(table.kind)?;
        let load = self.load.load(&Defaults { kind: table.kind, owns_table: false, has_faults: false });
        // Without an id, pseudonyms are the same only among the runs of this command.
        let cluster_id = &cluster_id.unwrap_or_else(|| rand::random::<u128>().to_string());
        self.series.run(&load, |load, folder, stop| {
            self.once(load, &reached, LogCopy { logs: &mut logs, is_whole: self.whole_log, cluster_id }, folder, stop)
        })
    }

    fn once(
        &self,
        load: &Load,
        reached: &Reached,
        copy: LogCopy<'_>,
        folder: &RunFolder,
        stop: &CancellationToken,
    ) -> anyhow::Result<Results> {
        let (keys, ids) = load.footprint();
        system::say(format_args!(
            "the table will keep up to {} under loadgen/ and {}",
            counted(keys, "key"),
            counted(ids, "fresh client id")
        ));
        let (replicas, is_checked) = (&reached.replicas, !copy.logs.is_empty());
        let shards = replicas.shards();
        let mut run = run_file::describe(load, shards, [("replicas", replicas.targets.len().to_string())]);
        self.check.store(&mut run);
        let line = Line::new();
        let latency =
            kafkatable_harness::drive_external(load, replicas, copy, &mut run, folder, stop, &mut |progress| {
                line.show_load(load, progress)
            })?;
        drop(line);
        run.dead_replicas = reached.dead();
        folder.write_run(&run)?;
        if !is_checked {
            let has_answers = latency.of_method(None).is_some_and(|(figures, _)| figures.count > figures.errors);
            let missing = if has_answers { Vec::new() } else { vec!["no operation was answered".to_owned()] };
            // The delay of deliveries is not known until the history and what the watchers saw are read together.
            if load.watchers > 0 {
                let mut evidence = Evidence { missing, ..Evidence::default() };
                evidence.add_folder(folder)?;
                return check::evidence(&self.check, evidence, &mut Vec::<ClusterLog>::new(), false, folder.path());
            }
            let missing = [check::shortfalls(slice::from_ref(&run), &self.check.allow), missing].concat();
            let report = Report { has_history: true, latency: Some(latency), missing, ..Report::default() };
            return check::write_reports(
                &self.check,
                report,
                Evidence { runs: vec![run], ..Evidence::default() },
                folder.path(),
            );
        }
        let results = check::folder(folder)?;
        if results.verdict() != Verdict::Fail {
            return Ok(results);
        }
        // The names matter only for blame, and asking for one costs a replica an encoding of its whole state.
        run.replica_names = reached.names();
        folder.write_run(&run)?;
        check::folder(folder)
    }
}
