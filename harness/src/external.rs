//! A load on replicas that somebody else runs, with the part of their log that a check of it needs.

use std::time::Duration;

use kafkatable::{Shard, Shards};
use kafkatable_kafka::ClusterLog;
use kafkatable_loadgen::{Load, Progress, Replicas, Watchers, drive};
use kafkatable_log::{
    Log, Topic, export,
    snapshots::Backwards,
    trust::{Label, Trust},
};
use kafkatable_runfolder::{Clock, Run, RunFolder, history, latency::Latency};
use tokio_util::sync::CancellationToken;

use crate::{Error, redact::Redacted};

/// How long watchers have to catch up once the load has ended.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// How many windows of a snapshot topic are searched for a snapshot of ours.
const SEARCH_WINDOWS: usize = 6;

/// What the run folder gets of the table's log.
pub struct LogCopy<'a> {
    /// Every shard's, or none.
    pub logs: &'a mut [ClusterLog],
    /// Whether it keeps the keys, values and client ids of the table's users.
    pub is_whole: bool,
    pub cluster_id: &'a str,
}

/// Fills `folder`, and completes `run`.
pub fn drive_external(
    load: &Load,
    replicas: &Replicas,
    LogCopy { logs, is_whole, cluster_id }: LogCopy<'_>,
    run: &mut Run,
    folder: &RunFolder,
    stop: &CancellationToken,
    tell: &mut dyn FnMut(Progress),
) -> Result<Latency, Error> {
    let export_from = logs.iter_mut().map(last_snapshot).collect::<Result<Vec<_>, _>>()?;
    run.prefix = logs.first().map(|log| log.topics().prefix().to_owned());
    for (log, shard) in logs.iter_mut().zip(&mut run.shards) {
        shard.log_end_before = Some(log.span(Topic::Operations)?.end);
    }
    let (clock, shards) = (Clock::start(), replicas.shards());
    let watchers = shards.all().filter_map(|shard| Watchers::start(load, replicas, shard, folder, clock).transpose());
    let watchers = watchers.collect::<Result<Vec<_>, _>>()?;
    let start_ns;
    (start_ns, run.measure_from_ns) = load.times(clock);
    (run.clock_origin_unix_ns, run.unfinished) = (clock.origin_unix_ns(), true);
    folder.write_run(run)?;

    let driven = drive(load, replicas, folder, (clock, start_ns), stop, tell)?;
    if !watchers.is_empty() {
        let ends = highest_answered(folder, shards)?;
        for ((watchers, end), shard) in watchers.into_iter().zip(ends).zip(&mut run.shards) {
            shard.watched = Some(watchers.finish(end, CATCH_UP_LIMIT)?);
        }
    }
    (run.generator, run.unfinished) = (Some(driven.generator), false);
    folder.write_run(run)?;

    let from = |shard: Shard, topic: Topic| export_from[shard.index()][topic as usize];
    let written = if is_whole {
        export(logs, &folder.log(), from)?
    } else {
        export(&mut logs.iter_mut().map(|log| Redacted::new(log, cluster_id)).collect::<Vec<_>>(), &folder.log(), from)?
    };
    for (spans, shard) in written.iter().zip(&mut run.shards) {
        shard.log_end_after = Some(spans[Topic::Operations as usize].end);
    }
    folder.write_run(run)?;
    Ok(driven.latency)
}

/// By shard, the highest offset in an answer of the folder's history, or -1.
fn highest_answered(folder: &RunFolder, shards: Shards) -> Result<Vec<i64>, Error> {
    let mut highest = vec![-1; shards.count()];
    history::read(&folder.history(), |attempt| {
        let highest = &mut highest[shards.of_key(attempt.request.key).index()];
        *highest = attempt.result.ok().and_then(|answer| answer.offset).unwrap_or(-1).max(*highest);
        Ok(())
    })?;
    Ok(highest)
}

/// Per topic, the offset from which a check needs it if it starts from our newest snapshot. All 0 if there is none:
/// another implementation's is not trusted while the log can be replayed instead.
fn last_snapshot(log: &mut ClusterLog) -> Result<[i64; 4], Error> {
    let (mut from, mut newest) = ([0; 4], None);
    for topic in [Topic::Snapshot, Topic::Parts] {
        let mut walk = Backwards::new(log, topic)?;
        from[topic as usize] = walk.covered();
        let mut own = Vec::new();
        walk.search(log, 0, SEARCH_WINDOWS, &mut |found| {
            let label = found.view.ok().map(|view| Label::of(&view, found.place));
            own.extend(label.filter(|label| label.trust(None) == Trust::Own));
            !own.is_empty()
        })?;
        newest = newest.into_iter().chain(own).max_by_key(|label| label.offset);
    }
    let start = log.span(Topic::Operations)?.start;
    let Some(label) = newest.filter(|label| label.reaches(start)) else { return Ok([0; 4]) };
    from[label.place.topic as usize] = label.place.first;
    (from[Topic::Operations as usize], from[Topic::Ordering as usize]) = (label.offset + 1, label.ordering_offset);
    Ok(from)
}
