use std::ops::Range;

use anyhow::{Context, ensure};
use kafkatable::{
    snapshot::{EveryVotes, View},
    wire::SnapshotOrdering,
};
use kafkatable_checker::{Evidence, Options, Snapshot, check};
use kafkatable_kafka::{
    LiveLog, Log, Topic,
    snapshots::{self, Backwards},
};
use prost::Message;

use crate::{args::TableArgs, progress::Line, system::print};

/// Drop what lies before the two newest snapshots that a replay proves right. Replicas may be running
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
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
        for mut log in LiveLog::open(&cluster, Some(&self.table.prefix))? {
            match self.plan(&mut log) {
                Ok(more) => cuts.extend(more),
                Err(error) => refusals.push(format!("{}{error:#}", log.topics().shard().label())),
            }
        }
        if !cuts.is_empty() {
            cuts.iter().try_for_each(|(name, dropped)| {
                print(format_args!("will drop from {name}: {}", super::offsets(dropped)))
            })?;
            super::confirm(self.yes)?;
            cuts.iter().try_for_each(|(name, dropped)| cluster.trim(name, dropped.end))?;
            print("trimmed")?;
        }
        ensure!(refusals.is_empty(), "{}", refusals.join("; "));
        Ok(0)
    }

    /// What to drop from which of one shard's topics, in the order in which to do it.
    fn plan(&self, log: &mut LiveLog) -> anyhow::Result<Vec<(String, Range<i64>)>> {
        let label = log.topics().shard().label();
        // Fixed before the snapshots are listed, so that nothing unseen is dropped.
        let spans = Topic::ALL.map(|topic| log.span(topic)).into_iter().collect::<Result<Vec<_>, _>>()?;
        let unfinished = Backwards::new(log, Topic::Parts)?.step(log, &mut |_| {})?;
        let all = verify(log)?;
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
        if !self.no_java && (java_entry.is_some() || all.iter().any(|snapshot| !snapshot.is_own)) {
            cuts.keep_for_java(&all, java_entry);
            print("keeping what Java replicas need, since the table has had some; --no-java drops that too")?;
            print("warning: a replica that insists on offset 0 of the snapshot topic restarts empty after any trim")?;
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

/// All snapshots, by offset, each held against a replay.
fn verify(log: &mut LiveLog) -> anyhow::Result<Vec<Snapshot>> {
    let line = Line::new();
    let progress = |done, all| line.show_replay(done, all);
    let options = Options { list_snapshots: true, is_partial: true, progress: Some(&progress), ..Options::default() };
    Ok(check(&Evidence { log_is_live: true, ..Evidence::default() }, std::slice::from_mut(log), &options)?.snapshots)
}

/// The two newest right snapshots at different offsets that our replicas would start from.
fn choose(all: &[Snapshot]) -> anyhow::Result<Option<[Snapshot; 2]>> {
    let newest_two = |fits: &dyn Fn(&Snapshot) -> bool| {
        let mut right = all.iter().rev().filter(|snapshot| snapshot.is_verified && fits(snapshot));
        let newer = *right.next()?;
        Some([*right.find(|snapshot| snapshot.offset < newer.offset)?, newer])
    };
    let mut votes = EveryVotes::default();
    all.iter().for_each(|snapshot| votes.add(snapshot.offset, snapshot.ordering_offset, None));
    let every = votes.winner().map_or(0, |every| every.get().into());
    let is_on_turn = |snapshot: &Snapshot| snapshot.ordering_offset.checked_mul(every) == Some(snapshot.offset);
    let kept = newest_two(&|snapshot| snapshot.is_own && !snapshot.is_abridged).or_else(|| newest_two(&is_on_turn));
    let Some(kept) = kept else { return Ok(None) };
    // A replica starts from the newest of its kind, and after the trim no replay could put that right.
    let would_be_loaded = |snapshot: &&Snapshot| {
        snapshot.offset >= kept[1].offset && (snapshot.is_own || (!kept[1].is_own && is_on_turn(snapshot)))
    };
    let wrong =
        all.iter().filter(would_be_loaded).find(|snapshot| !snapshot.is_verified).map(|snapshot| snapshot.offset);
    ensure!(
        wrong.is_none(),
        "nothing was trimmed: the snapshot of offset {} differs from the replay; see `kafkatable checker`",
        wrong.unwrap_or_default()
    );
    Ok(Some(kept))
}

fn last_java_entry(log: &mut LiveLog) -> anyhow::Result<Option<i64>> {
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

/// Per topic, the first offset that stays.
struct Cuts(Vec<i64>);

impl Cuts {
    fn keep(&mut self, topic: Topic, offset: i64) {
        self.0[topic as usize] = self.0[topic as usize].min(offset);
    }

    fn keep_snapshot(&mut self, snapshot: &Snapshot) {
        self.keep(snapshot.place.topic, snapshot.place.first);
        self.keep(Topic::Operations, snapshot.offset);
        self.keep(Topic::Ordering, snapshot.ordering_offset);
    }

    /// A Java replica reads no parts, may start from any record of the snapshot topic, and does not notice a gap.
    fn keep_for_java(&mut self, all: &[Snapshot], java_entry: Option<i64>) {
        let readable = || all.iter().filter(|snapshot| snapshot.place.topic == Topic::Snapshot);
        match readable().rfind(|snapshot| snapshot.is_verified) {
            Some(newest) => self.keep_snapshot(newest),
            None => {
                [Topic::Snapshot, Topic::Ordering, Topic::Operations].into_iter().for_each(|topic| self.keep(topic, 0))
            }
        }
        let first_kept = self.0[Topic::Snapshot as usize];
        readable()
            .filter(|snapshot| snapshot.place.first >= first_kept)
            .for_each(|snapshot| self.keep_snapshot(snapshot));
        // This entry is how the next trim knows.
        java_entry.into_iter().for_each(|entry| self.keep(Topic::Ordering, entry));
    }
}
