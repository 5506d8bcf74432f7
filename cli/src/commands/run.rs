use std::{env, num::NonZeroU32, time::Duration};

use anyhow::{Context, ensure};
use kafkatable::Shards;
use kafkatable_harness::{FaultList, Phase, Setup, Template};
use kafkatable_kafka::Cluster;

use crate::{
    args::{self, CheckArgs, Defaults, KafkaArgs, LoadArgs, ShapeArgs},
    check,
    progress::Line,
    run_file,
    series::SeriesArgs,
};

const PROCESSES_MAX: usize = 256;

/// Start a broker and replicas, drive them, check every answer, and report
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kafkatable run -c 512 -d 30s --threshold 'p99<20ms'
  kafkatable run --faults all --strict --seed 7
  kafkatable run --table strings --shards 4
  kafkatable run --kafka localhost:9092 --replica-cmd 'my-replica {kafka} {name} {port} {every} {prefix}'")]
pub struct Args {
    /// Use this Kafka, under a fresh prefix, instead of the embedded broker
    #[arg(long, value_name = "ADDR")]
    kafka: Option<String>,
    #[command(flatten)]
    shape: ShapeArgs,
    /// How many replicas to start for each shard
    #[arg(long, value_name = "N", default_value = "3", value_parser = clap::value_parser!(u8).range(1..=64))]
    replicas: u8,
    /// Records between snapshots [default: 10000, divided among the shards; 100 with --replica-cmd]
    #[arg(long, value_name = "X", value_parser = args::snapshot_every)]
    snapshot_every: Option<NonZeroU32>,
    /// Any of kill, pause, join, partition, delay, late, junk and broker; or all; or all,-junk
    #[arg(long, value_name = "LIST")]
    faults: Option<FaultList>,
    /// A shell command that starts a replica, with {kafka} {name} {port} {every} {prefix}, and {table} {shard}
    /// where it needs them; or builtin. Several fill each shard's places in turn
    #[arg(long, value_name = "TEMPLATE")]
    replica_cmd: Vec<Template>,
    /// How long a replica may take to answer its first read
    #[arg(long, value_name = "TIME", value_parser = args::positive_duration, default_value = "60s")]
    ready_timeout: Duration,
    /// How long a killed replica stays down. Java replicas need over 10s
    #[arg(long, value_name = "TIME", value_parser = args::duration, default_value = "100ms")]
    restart_delay: Duration,
    /// Once faults have healed, how long a replica may take to answer, to catch up, and to take a snapshot
    #[arg(long, value_name = "TIME", value_parser = args::positive_duration, default_value = "15s")]
    liveness_deadline: Duration,
    /// With --kafka: do not delete the run's topics once they are exported
    #[arg(long)]
    keep_topics: bool,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    series: SeriesArgs,
    #[command(flatten)]
    settings: KafkaArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let setup = self.setup()?;
        let brokers = setup.kafka.as_ref().map(|cluster| cluster.broker_hosts().len());
        let load = self.load.load(&Defaults {
            kind: setup.shape.kind,
            owns_table: true,
            has_faults: !setup.faults.is_empty(),
        });
        self.series.run(&load, |load, folder, stop| {
            let more = [
                ("replicas", setup.replicas.to_string()),
                ("snapshot_every", setup.snapshot_every.to_string()),
                ("faults", setup.faults.to_string()),
                (
                    "kafka",
                    brokers.map_or("embedded".to_owned(), |count| kafkatable::text::counted(count as u64, "broker")),
                ),
            ];
            let mut run = run_file::describe(load, setup.shape.shards, more);
            self.check.store(&mut run);
            let line = Line::new();
            kafkatable_harness::run(&setup, load, run, folder, stop, &|phase| match phase {
                Phase::Starting => line.show(0.0, || "starting the replicas".to_owned()),
                Phase::Load(progress) => line.show_load(load, progress),
                Phase::Converging => {
                    line.show(1.0, || "asking each replica alone, and collecting its state".to_owned())
                }
            })?;
            drop(line);
            check::folder(folder)
        })
    }

    /// Whatever can be refused is refused here, before a folder is made.
    fn setup(&self) -> anyhow::Result<Setup> {
        let (replicas, templates) = (usize::from(self.replicas), self.replica_cmd.len());
        ensure!(templates <= replicas, "{templates} templates do not fit {replicas} places; raise --replicas");
        let shape = self.shape.shape();
        ensure!(replicas * shape.shards.count() <= PROCESSES_MAX, "a run starts {PROCESSES_MAX} replicas at most");
        let lacks_shard =
            |template: &Template| matches!(template, Template::Command(text) if !text.contains("{shard}"));
        ensure!(
            shape.shards == Shards::ONE || !self.replica_cmd.iter().any(lacks_shard),
            "with --shards, --replica-cmd needs {{shard}}, which stands for NUMBER/COUNT"
        );
        self.check.refuse_thresholds_beside(shape.kind)?;
        let (kafka, faults) =
            (self.settings.optional_settings(self.kafka.as_deref())?, self.faults.clone().unwrap_or_default());
        faults.possible(kafka.as_ref())?;
        let usual_every =
            NonZeroU32::new(if templates == 0 { 10_000 / shape.shards.count() as u32 } else { 100 }).expect("not 0");
        Ok(Setup {
            program: env::current_exe().context("cannot find this program")?,
            kafka: kafka.as_ref().map(Cluster::connect).transpose()?,
            shape,
            replicas,
            templates: if templates == 0 { vec![Template::Builtin] } else { self.replica_cmd.clone() },
            snapshot_every: self.snapshot_every.unwrap_or(usual_every),
            faults,
            ready_timeout: self.ready_timeout,
            restart_delay: self.restart_delay,
            liveness_deadline: self.liveness_deadline,
            keep_topics: self.keep_topics,
        })
    }
}
