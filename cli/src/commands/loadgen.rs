use std::time::Duration;

use anyhow::bail;
use kafkatable::{client::Address, text::counted};
use kafkatable_checker::{Evidence, Report};
use kafkatable_kafka::{Cluster, LiveLog, Log, Topic, export, snapshots::Backwards};
use kafkatable_loadgen::{Load, Replicas, Target, Watchers, drive};
use kafkatable_report::Results;
use kafkatable_runfolder::{Clock, RunFolder, history};
use tokio_util::sync::CancellationToken;

use crate::{
    args::{self, CheckArgs, Defaults, KafkaArgs, LoadArgs, TlsArgs},
    progress::Line,
    series::SeriesArgs,
    system,
};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// How long watchers have to catch up once the load has ended.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// How many windows of a snapshot topic are searched for a snapshot of ours.
const SEARCH_WINDOWS: usize = 6;

/// Drive replicas that are running, and record every answer and its latency. It keeps to keys under loadgen/
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kafkatable loadgen localhost:3333 localhost:3334 -c 512 -d 30s
  kafkatable loadgen localhost:3333 --rate 5000 --kafka localhost:9092 --prefix shop.")]
pub struct Args {
    #[arg(value_name = "HOST:PORT", value_delimiter = ',', required = true)]
    replicas: Vec<Address>,
    /// Check the run against this Kafka when it ends, from the last snapshot before it began
    #[arg(long, value_name = "ADDR")]
    kafka: Option<String>,
    /// The table, if Kafka holds several
    #[arg(long, value_parser = args::prefix, requires = "kafka")]
    prefix: Option<String>,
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
        let mut targets: Vec<Target> = Vec::new();
        for address in &self.replicas {
            if targets.iter().all(|target| target.address != *address) {
                targets.push(Target { name: address.to_string(), address: address.clone() });
            }
        }
        let replicas = Replicas { targets, tls: self.tls.load()? };
        let cluster = self
            .settings
            .optional_settings(self.kafka.as_deref())?
            .map(|settings| Cluster::connect(&settings))
            .transpose()?;
        let mut log = cluster.map(|cluster| LiveLog::open(&cluster, self.prefix.as_deref())).transpose()?;
        reach(&replicas)?;
        let load = self.load.load(&Defaults { owns_table: false, has_faults: false });
        self.series.run(&load, |load, folder, stop| self.once(load, &replicas, log.as_mut(), folder, stop))
    }

    fn once(
        &self,
        load: &Load,
        replicas: &Replicas,
        mut log: Option<&mut LiveLog>,
        folder: &RunFolder,
        stop: &CancellationToken,
    ) -> anyhow::Result<Results> {
        let (keys, ids) = load.footprint();
        system::say(format_args!(
            "the table will keep up to {} under loadgen/ and {}",
            counted(keys, "key"),
            counted(ids, "fresh client id")
        ));
        let mut run = LoadArgs::describe(load, [("replicas", replicas.targets.len().to_string())]);
        self.check.store(&mut run);
        let mut export_from = [0; 4];
        if let Some(log) = &mut log {
            export_from = last_snapshot(log)?;
            (run.prefix, run.log_end_before) =
                (Some(log.topics().prefix().to_owned()), Some(log.span(Topic::Operations)?.end));
        }
        let clock = Clock::start();
        let watchers = Watchers::start(load, replicas, folder, clock)?;
        let (start_ns, measure_from_ns) = load.times(clock);
        (run.clock_origin_unix_ns, run.measure_from_ns, run.unfinished) =
            (clock.origin_unix_ns(), measure_from_ns, true);
        folder.write_run(&run)?;

        let line = Line::new();
        let driven =
            drive(load, replicas, folder, (clock, start_ns), stop, &mut |progress| line.show_load(load, progress))?;
        drop(line);
        if let Some(watchers) = watchers {
            run.watched = Some(watchers.finish(highest_answered(folder)?, CATCH_UP_LIMIT)?);
        }
        (run.generator, run.unfinished) = (Some(driven.generator), false);
        folder.write_run(&run)?;
        let Some(log) = log else {
            let has_answers = driven.latency.of_kind(None).is_some_and(|(figures, _)| figures.count > figures.errors);
            let missing = if has_answers { Vec::new() } else { vec!["no operation was answered".to_owned()] };
            // The delay of deliveries is not known until the history and what the watchers saw are read together.
            if run.watched.is_some() {
                let mut evidence = Evidence { missing, ..Evidence::default() };
                evidence.add_folder(folder)?;
                return self.check.check(evidence, None, folder.path());
            }
            let report = Report { has_history: true, latency: Some(driven.latency), missing, ..Report::default() };
            return self.check.report(report, Evidence { runs: vec![run], ..Evidence::default() }, folder.path());
        };
        let spans = export(log, &folder.log(), |topic| export_from[topic as usize])?;
        run.log_end_after = Some(spans[Topic::Operations as usize].end);
        folder.write_run(&run)?;
        CheckArgs::check_folder(folder)
    }
}

/// The highest offset in an answer of the folder's history, or -1.
fn highest_answered(folder: &RunFolder) -> anyhow::Result<i64> {
    let mut highest = -1;
    history::read(&folder.history(), |attempt| {
        highest = highest.max(attempt.result.ok().and_then(|answer| answer.offset).unwrap_or(-1));
        Ok(())
    })?;
    Ok(highest)
}

/// Fails if no replica can be reached, and warns of each other one that cannot.
fn reach(replicas: &Replicas) -> anyhow::Result<()> {
    let failures: Vec<_> = system::runtime()?.block_on(async {
        let attempts = replicas.connections().into_iter().map(|connection| async move {
            connection.open(CONNECT_LIMIT).await.err().map(|failure| format!("{}: {failure}", connection.address()))
        });
        tokio::task::JoinSet::from_iter(attempts).join_all().await.into_iter().flatten().collect()
    });
    if failures.len() == replicas.targets.len() {
        bail!("cannot reach a replica at {}", failures.join("; "));
    }
    failures.iter().for_each(|failure| system::say(format_args!("warning: cannot reach {failure}")));
    Ok(())
}

/// Per topic, the offset from which a check needs it if it starts from our newest snapshot. All 0 if there is none:
/// another implementation's is not trusted while the log can be replayed instead.
fn last_snapshot(log: &mut LiveLog) -> anyhow::Result<[i64; 4]> {
    let (mut from, mut newest) = ([0; 4], None);
    for topic in [Topic::Snapshot, Topic::Parts] {
        let mut walk = Backwards::new(log, topic)?;
        from[topic as usize] = walk.covered();
        let mut own = Vec::new();
        for _ in 0..SEARCH_WINDOWS {
            if own.is_empty() && !walk.is_done() {
                walk.step(log, &mut |found| {
                    own.extend(
                        found
                            .view
                            .ok()
                            .filter(|view| view.header.seal.is_some())
                            .map(|view| (view.header, found.place)),
                    )
                })?;
            }
        }
        newest = newest.into_iter().chain(own).max_by_key(|(header, _)| header.offset);
    }
    let start = log.span(Topic::Operations)?.start;
    let Some((header, place)) = newest.filter(|(header, _)| header.offset + 1 >= start) else { return Ok([0; 4]) };
    from[place.topic as usize] = place.first;
    (from[Topic::Operations as usize], from[Topic::Ordering as usize]) = (header.offset + 1, header.ordering_offset);
    Ok(from)
}
