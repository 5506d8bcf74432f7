use std::ops::Range;

use anyhow::{Context, ensure};
use kafkatable::{snapshot::View, wire::SnapshotOrdering};
use kafkatable_kafka::ClusterLog;
use kafkatable_log::{
    Log, Topic,
    snapshots::{self, Backwards},
    trust::Trust,
};
use prost::Message;

use super::cuts::{Cuts, choose};
use crate::{args::TableArgs, check::verify_snapshots, system::print};

/// Drop what lies before the two newest snapshots that a replay proves right. Replicas may be running
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
    /// Trim although Java replicas serve the table, and keep what they need. Not all of them restart right after that
    #[arg(long, conflicts_with = "no_java")]
    for_java: bool,
    /// Do not keep what Java replicas would need to restart, although the table has had some
    #[arg(long)]
    no_java: bool,
    #[command(flatten)]
    table: TableArgs,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let (cluster, mut cuts, mut refusals) = (self.table.cluster.connect()?, Vec::new(), Vec::new());
        // A shard that cannot be trimmed does not keep the others from it.
        for mut log in ClusterLog::open(&cluster, Some(&self.table.prefix))? {
            match self.plan(&mut log) {
                Ok(more) => cuts.extend(more),
                Err(error) => refusals.push(format!("{}{error:#}", log.topics().shard().label())),
            }
        }
        if !cuts.is_empty() {
            cuts.iter().try_for_each(|(name, dropped)| {
                print(format_args!("will drop from {name}: {}", kafkatable::text::offsets(dropped)))
            })?;
            super::confirm(self.yes)?;
            cuts.iter().try_for_each(|(name, dropped)| cluster.trim(name, dropped.end))?;
            print("trimmed")?;
        }
        ensure!(refusals.is_empty(), "{}", refusals.join("; "));
        Ok(0)
    }

    /// What to drop from which of one shard's topics, in the order in which to do it.
    fn plan(&self, log: &mut ClusterLog) -> anyhow::Result<Vec<(String, Range<i64>)>> {
        let label = log.topics().shard().label();
        // Fixed before the snapshots are listed, so that nothing unseen is dropped.
        let spans = Topic::ALL.into_iter().map(|topic| log.span(topic)).collect::<Result<Vec<_>, _>>()?;
        let unfinished = Backwards::new(log, Topic::Parts)?.step(log, &mut |_| {})?;
        let all = verify_snapshots(log, true)?;
        let Some([older, newer]) = choose(&all)? else {
            let reason = "the log does not hold two snapshots at different offsets that a replay proves right";
            ensure!(spans[Topic::Operations as usize].start > 0, "nothing was trimmed: {reason}");
            return print(format_args!("{label}there is nothing to drop: since the last trim, {reason}"))
                .map(|()| Vec::new());
        };
        print(format_args!(
            "{label}keeping the snapshots of offsets {} and {}, which equal a replay",
            older.offset, newer.offset
        ))?;

        let mut cuts = Cuts(spans.iter().map(|span| span.end).collect());
        all.iter().filter(|snapshot| snapshot.offset >= older.offset).for_each(|snapshot| cuts.keep_snapshot(snapshot));
        unfinished.iter().for_each(|place| cuts.keep(Topic::Parts, place.first));
        let bytes = snapshots::load(log, older.place)?.context("another trim is under way")?;
        let anchor = View::parse(&bytes)?.header.seal.and_then(|seal| seal.anchor);
        cuts.keep(Topic::Operations, anchor.map_or(older.offset, |anchor| anchor.offset));
        let java_entry = last_java_entry(log)?;
        if !self.no_java && (java_entry.is_some() || all.iter().any(|snapshot| snapshot.trust != Trust::Own)) {
            ensure!(
                self.for_java,
                "nothing was trimmed: the table has had Java replicas, and after a trim some of those restart with wrong \
                 values. Pass --no-java if they are gone for good, or --for-java to keep what the others need"
            );
            cuts.keep_for_java(&all, java_entry);
            print("keeping what Java replicas need")?;
        }

        // Snapshots go before their records, so that a replica that starts meanwhile never finds one without them.
        let cuts = Topic::ALL.into_iter().zip(spans).zip(cuts.0).filter(|((_, span), cut)| *cut > span.start);
        let cuts: Vec<_> =
            cuts.map(|((topic, span), cut)| (log.topics().name(topic).to_owned(), span.start..cut)).collect();
        if cuts.is_empty() {
            print(format_args!("{label}there is nothing to drop"))?;
        }
        Ok(cuts)
    }
}

fn last_java_entry(log: &mut ClusterLog) -> anyhow::Result<Option<i64>> {
    let (span, mut last) = (log.span(Topic::Ordering)?, None);
    log.read_records(Topic::Ordering, span, &mut |record| {
        if SnapshotOrdering::decode(record.bytes())
            .is_ok_and(|entry| !entry.reads_parts && !entry.replica_id.is_empty())
        {
            last = Some(record.offset);
        }
    })?;
    Ok(last)
}
