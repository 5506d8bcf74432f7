use std::time::Duration;

use anyhow::{bail, ensure};
use kafkatable::{
    Shard, Shards,
    client::{Address, Connection, Holding, Tls},
    text::counted,
};
use kafkatable_checker::{Evidence, Report};
use kafkatable_kafka::{LiveLog, Log, Topic, export, lacking_shards, snapshots::Backwards};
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
    /// They tell what the table holds. With shards, give at least one of each
    #[arg(value_name = "HOST:PORT", value_delimiter = ',', required = true)]
    replicas: Vec<Address>,
    /// Check the run against this Kafka when it ends, from the last snapshot before it began
    #[arg(long, value_name = "ADDR")]
    kafka: Option<String>,
    /// The table, if Kafka holds several and the replicas do not tell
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
        let cluster = self.settings.connect_if_given(self.kafka.as_deref())?;
        let (replicas, table) = reach(&self.replicas, self.tls.load()?)?;
        let prefix = self.prefix.as_deref().or(table.prefix.as_deref());
        let mut logs = cluster.map_or(Ok(Vec::new()), |cluster| LiveLog::open(&cluster, prefix))?;
        if let Some(topics) = logs.first().map(Log::topics) {
            let in_kafka = Holding { kind: topics.kind(), shard: topics.shard(), prefix: Some(topics.prefix().into()) };
            ensure!(in_kafka.fits_with(&table), "the replicas hold {table}, but the log is of {in_kafka}");
            lacking_shards(&logs).first().map_or(Ok(()), |shard| bail!("this Kafka has no log of shard {shard}"))?;
        }
        let load = self.load.load(&Defaults { kind: table.kind, owns_table: false, has_faults: false });
        self.series.run(&load, |load, folder, stop| self.once(load, &replicas, &mut logs, folder, stop))
    }

    /// `logs` has every shard's, or none.
    fn once(
        &self,
        load: &Load,
        replicas: &Replicas,
        logs: &mut [LiveLog],
        folder: &RunFolder,
        stop: &CancellationToken,
    ) -> anyhow::Result<Results> {
        let (keys, ids) = load.footprint();
        system::say(format_args!(
            "the table will keep up to {} under loadgen/ and {}",
            counted(keys, "key"),
            counted(ids, "fresh client id")
        ));
        let shards = replicas.shards();
        let mut run = LoadArgs::describe(load, shards, [("replicas", replicas.targets.len().to_string())]);
        self.check.store(&mut run);
        let export_from = logs.iter_mut().map(last_snapshot).collect::<Result<Vec<_>, _>>()?;
        run.prefix = logs.first().map(|log| log.topics().prefix().to_owned());
        for (log, shard) in logs.iter_mut().zip(&mut run.shards) {
            shard.log_end_before = Some(log.span(Topic::Operations)?.end);
        }
        let clock = Clock::start();
        let watchers =
            shards.all().filter_map(|shard| Watchers::start(load, replicas, shard, folder, clock).transpose());
        let watchers = watchers.collect::<Result<Vec<_>, _>>()?;
        let (start_ns, measure_from_ns) = load.times(clock);
        (run.clock_origin_unix_ns, run.measure_from_ns, run.unfinished) =
            (clock.origin_unix_ns(), measure_from_ns, true);
        folder.write_run(&run)?;

        let line = Line::new();
        let driven =
            drive(load, replicas, folder, (clock, start_ns), stop, &mut |progress| line.show_load(load, progress))?;
        drop(line);
        if !watchers.is_empty() {
            for ((watchers, end), shard) in
                watchers.into_iter().zip(highest_answered(folder, shards)?).zip(&mut run.shards)
            {
                shard.watched = Some(watchers.finish(end, CATCH_UP_LIMIT)?);
            }
        }
        (run.generator, run.unfinished) = (Some(driven.generator), false);
        folder.write_run(&run)?;
        if logs.is_empty() {
            let has_answers = driven.latency.of_method(None).is_some_and(|(figures, _)| figures.count > figures.errors);
            let missing = if has_answers { Vec::new() } else { vec!["no operation was answered".to_owned()] };
            // The delay of deliveries is not known until the history and what the watchers saw are read together.
            if load.watchers > 0 {
                let mut evidence = Evidence { missing, ..Evidence::default() };
                evidence.add_folder(folder)?;
                return self.check.check(evidence, logs, false, folder.path());
            }
            let report = Report { has_history: true, latency: Some(driven.latency), missing, ..Report::default() };
            return self.check.report(report, Evidence { runs: vec![run], ..Evidence::default() }, folder.path());
        }
        for ((log, from), shard) in logs.iter_mut().zip(export_from).zip(&mut run.shards) {
            let spans = export(log, &folder.log(), |topic| from[topic as usize])?;
            shard.log_end_after = Some(spans[Topic::Operations as usize].end);
        }
        folder.write_run(&run)?;
        CheckArgs::check_folder(folder)
    }
}

/// By shard, the highest offset in an answer of the folder's history, or -1.
fn highest_answered(folder: &RunFolder, shards: Shards) -> anyhow::Result<Vec<i64>> {
    let mut highest = vec![-1; shards.count()];
    history::read(&folder.history(), |attempt| {
        let highest = &mut highest[shards.of_key(attempt.request.key).index()];
        *highest = attempt.result.ok().and_then(|answer| answer.offset).unwrap_or(-1).max(*highest);
        Ok(())
    })?;
    Ok(highest)
}

/// Asks each replica what it holds. Fails unless they are of one table, and every shard has one that answers.
fn reach(addresses: &[Address], tls: Option<Tls>) -> anyhow::Result<(Replicas, Holding)> {
    let distinct = addresses.iter().enumerate().filter(|&(place, address)| !addresses[..place].contains(address));
    let ask = |(place, address): (usize, &Address)| {
        let connection = Connection::new(address.clone(), tls.clone());
        async move { (place, connection.holding(CONNECT_LIMIT).await) }
    };
    let mut answers =
        system::runtime()?.block_on(async { tokio::task::JoinSet::from_iter(distinct.map(ask)).join_all().await });
    answers.sort_by_key(|&(place, _)| place);
    let failure =
        |(place, answer): &(usize, Result<_, _>)| Some(format!("{}: {}", addresses[*place], answer.as_ref().err()?));
    let failures: Vec<_> = answers.iter().filter_map(failure).collect();
    let Some((first, table)) =
        answers.iter().find_map(|(place, answer)| Some((&addresses[*place], answer.clone().ok()?)))
    else {
        bail!("cannot reach a replica at {}", failures.join("; "));
    };
    failures.iter().for_each(|failure| system::say(format_args!("warning: cannot reach {failure}")));
    let mut targets = Vec::new();
    for (place, answer) in answers {
        let address = &addresses[place];
        let shard = match answer {
            Ok(holding) if holding.fits_with(&table) => holding.shard,
            Ok(other) => {
                bail!("the replicas are of different tables: {first} holds {table}, and {address} holds {other}")
            }
            // It may come back, but in a table with shards there is no telling which keys it takes.
            Err(_) if table.shard == Shard::WHOLE => Shard::WHOLE,
            Err(_) => continue,
        };
        targets.push(Target { name: address.to_string(), address: address.clone(), shard });
    }
    if let Some(shard) = table.shard.shards().all().find(|&shard| targets.iter().all(|target| target.shard != shard)) {
        bail!("none of the replicas that answer holds shard {shard}");
    }
    Ok((Replicas { targets, tls }, Holding::clone(&table)))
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
