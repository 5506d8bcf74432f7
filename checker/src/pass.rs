//! One replay of the log, with every rule that depends on it.

use std::collections::BTreeMap;

use kafkatable_log::{Log, Record};
use kafkatable_protocol::{Request, Shard};
use kafkatable_runfolder::{
    Cluster,
    faults::{BROKER, Fault},
};

use crate::{
    Error, Evidence, Findings, Rule,
    claims::Claims,
    history::History,
    ledger::Ledger,
    model::{Model, Step},
    rules::{
        exactly_once::Duplicates, log_hygiene::Hygiene, lost_write, real_time_order, rejected_write,
        saved_answer::SavedAnswers, state::States, unrequested_record::Invented, window, wrong_shard,
    },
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

pub struct Pass<'a> {
    case: &'a Case<'a>,
    pub ledger: Ledger<'a>,
    pub states: States<'a>,
    pub findings: Findings,
    /// For the rules that count for themselves, how many things they compared.
    pub compared: BTreeMap<Rule, u64>,
    hygiene: Hygiene,
    invented: Invented,
    duplicates: Duplicates,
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
    fn exclusive_end(&self) -> i64 {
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

    fn model(&self) -> Model {
        Model::new(self.history.kind, &self.history.keys, &self.history.clients)
    }

    pub fn pass(
        &self,
        log: &mut dyn Log,
        from: Option<usize>,
        progress: &dyn Fn(i64),
    ) -> Result<(Pass<'_>, Horizon), Error> {
        let Self { evidence, history, claims, .. } = *self;
        let run_starts = evidence
            .histories
            .iter()
            .map(|file| file.run.and_then(|run| evidence.runs[run].shard(self.shard)?.log_end_before).unwrap_or(0));
        let mut pass = Pass {
            case: self,
            ledger: Ledger::new(history, run_starts.collect()),
            states: States::new(self, SavedAnswers::new(self, log)?),
            findings: Findings::default(),
            hygiene: Hygiene::new(self.faults().filter(|fault| fault.shard == self.shard)),
            compared: BTreeMap::new(),
            invented: Invented::new(self.shard, self.exclusive_end()),
            duplicates: Duplicates::default(),
        };
        let coverage = Walk { claims, span: self.span.clone(), from, progress }.run(log, self.model(), &mut pass)?;
        let closing_end = if evidence.log_is_live { Some(self.span.end) } else { self.promised_end() };
        let horizon = Horizon { is_closed: closing_end.is_some_and(|end| coverage.end() >= end), coverage };

        let Pass { ledger, states, findings, compared, invented, duplicates, .. } = &mut pass;
        ledger.finish(findings);
        lost_write::check(ledger, &horizon, findings);
        real_time_order::check(ledger, findings);
        window::check(ledger, &horizon, findings);
        std::mem::take(&mut ledger.unrequested).report(history, findings);
        invented.report(history, findings);
        states.finish(&horizon, findings);
        compared.extend([
            (Rule::RejectedWrite, rejected_write::check(ledger, findings)),
            (Rule::SavedAnswer, states.answers.finish(ledger, findings)),
            (Rule::ExactlyOnce, duplicates.tested(states.last_compared())),
        ]);
        findings.blame_by_name(&evidence.replica_names);
        findings.tidy();
        Ok((pass, horizon))
    }
}

impl Observer for Pass<'_> {
    fn start(&mut self, model: &Model, offset: i64) {
        self.ledger.start(model, offset);
        self.states.start(model, offset);
    }

    #[inline]
    fn likely_key(&self, client: u32) -> Option<u32> {
        self.ledger.next_key(client)
    }

    #[inline]
    fn reach(&mut self, model: &Model, offset: i64) {
        self.states.reach(model, offset, &mut self.findings);
    }

    #[inline]
    fn record(&mut self, _: &Model, record: Record<'_>, applied: Option<(Request<'_>, Step)>) {
        let Some((request, step)) = applied else { return self.hygiene.undecodable(record, &mut self.findings) };
        wrong_shard::check(self.case, record.offset, request, &mut self.findings);
        let placed_before = self.ledger.placed.len();
        let is_in_history = self.ledger.record(record.offset, request, step, &mut self.findings);
        let placed_here = &self.ledger.placed[placed_before..];
        self.duplicates.record(&self.ledger, record.offset, step, placed_here);
        if !is_in_history {
            self.invented.record(record.offset, request, step, !placed_here.is_empty());
        }
        if step.reuses_xid && !is_in_history {
            Hygiene::reused_xid(record.offset, request, &mut self.findings);
        }
    }
}
