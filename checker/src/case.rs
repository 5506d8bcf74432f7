//! The evidence about one shard, as the rules and the explanations see it.

use kafkatable_log::Log;
use kafkatable_protocol::Shard;
use kafkatable_runfolder::{
    Cluster,
    faults::{BROKER, Fault},
};

use crate::{
    Error, Evidence,
    claims::Claims,
    history::History,
    model::Model,
    walk::{Coverage, Observer, Walk},
};

/// What every replay of one shard works from.
pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub shard: Shard,
    /// Of this shard, and of all.
    pub history: &'a History,
    pub histories: &'a [History],
    pub claims: &'a Claims,
    pub span: std::ops::Range<i64>,
}

/// What may be concluded from something's absence.
pub struct Horizon {
    pub coverage: Coverage,
    /// Whether the replay reached an end by which the log must hold all that was acknowledged.
    pub is_closed: bool,
}

impl Case<'_> {
    /// The offset before which the log must hold all that was acknowledged, if every history's run gives one.
    pub fn promised_end(&self) -> Option<i64> {
        let ends: Option<Vec<_>> = self.evidence.runs.iter().map(|run| run.shard(self.shard)?.log_end_after).collect();
        ends?.into_iter().max().filter(|_| self.evidence.histories.iter().all(|file| file.run.is_some()))
    }

    /// The offset up to which only a run's own clients used the table, if the history has all that they sent. Else 0.
    pub fn exclusive_end(&self) -> i64 {
        let shards = self.evidence.runs.iter().filter_map(|run| run.shard(self.shard));
        let ends = shards.filter_map(|it| it.cluster.as_ref()?.healed.as_ref()?.probe_attempts.and(it.log_end_after));
        ends.max().filter(|_| self.history.is_whole).unwrap_or(0)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        self.evidence.runs.iter().filter_map(|run| run.shard(self.shard)?.cluster.as_ref())
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.evidence.faults.iter().filter(|fault| fault.shard == self.shard || fault.target == BROKER)
    }

    /// Replays up to just before `end`, from the snapshot `from` or else from the log's start.
    pub fn walk(
        &self,
        log: &mut dyn Log,
        from: Option<usize>,
        end: i64,
        observer: &mut impl Observer,
    ) -> Result<Coverage, Error> {
        let walk = Walk { claims: self.claims, span: self.span.start..self.span.end.min(end), from, progress: &|_| {} };
        walk.run(log, self.model().for_messages(), observer)
    }

    pub fn model(&self) -> Model {
        Model::new(self.history.kind, &self.history.keys, &self.history.clients)
    }
}
