//! One replay of the log, with every rule that depends on it.

use kafkatable::Request;
use kafkatable_kafka::{Log, Record};

use crate::{
    Error, Evidence, Findings,
    claims::Claims,
    history::History,
    ledger::Ledger,
    model::{Model, Step},
    rules::{log_hygiene::Hygiene, lost_write, real_time_order, state::States, window},
    walk::{Coverage, Observer, Walk},
};

/// What every replay of one check works from.
pub struct Case<'a> {
    pub evidence: &'a Evidence,
    pub history: &'a History,
    pub claims: &'a Claims,
    pub span: std::ops::Range<i64>,
}

pub struct Pass<'a> {
    pub ledger: Ledger<'a>,
    pub states: States<'a>,
    pub findings: Findings,
    hygiene: Hygiene,
}

/// What may be concluded from something's absence.
pub struct Horizon {
    pub coverage: Coverage,
    /// Whether the replay reached an end by which the log must hold all that was acknowledged.
    pub is_closed: bool,
}

impl<'a> Case<'a> {
    /// Replays up to just before `end`, from the snapshot `from` or else from the log's start.
    pub fn walk(
        &self,
        log: &mut dyn Log,
        from: Option<usize>,
        end: i64,
        observer: &mut impl Observer,
    ) -> Result<Coverage, Error> {
        let walk = Walk { claims: self.claims, span: self.span.start..self.span.end.min(end), from, progress: &|_| {} };
        walk.run(log, self.model(), observer)
    }

    fn model(&self) -> Model {
        Model::new(&self.history.keys, &self.history.clients)
    }

    pub fn pass(
        &self,
        log: &mut dyn Log,
        from: Option<usize>,
        progress: &dyn Fn(i64),
    ) -> Result<(Pass<'a>, Horizon), Error> {
        let Self { evidence, history, claims, .. } = *self;
        let run_starts = evidence
            .histories
            .iter()
            .map(|file| file.run.and_then(|run| evidence.runs[run].log_end_before).unwrap_or(0));
        let mut pass = Pass {
            ledger: Ledger::new(history, run_starts.collect()),
            states: States::new(claims, evidence),
            findings: Findings::default(),
            hygiene: Hygiene::new(&evidence.faults),
        };
        let coverage = Walk { claims, span: self.span.clone(), from, progress }.run(log, self.model(), &mut pass)?;
        let closing_end = if evidence.log_is_live { Some(self.span.end) } else { evidence.promised_end() };
        let horizon = Horizon { is_closed: closing_end.is_some_and(|end| coverage.end() >= end), coverage };

        let Pass { ledger, states, findings, .. } = &mut pass;
        ledger.finish(findings);
        lost_write::check(ledger, &horizon, findings);
        real_time_order::check(ledger, findings);
        window::check(ledger, &horizon, findings);
        std::mem::take(&mut ledger.unrequested).report(history, findings);
        states.finish(&horizon, findings);
        findings.tidy();
        Ok((pass, horizon))
    }
}

impl Observer for Pass<'_> {
    fn start(&mut self, model: &Model, offset: i64) {
        self.ledger.start(model, offset);
        self.states.start(offset);
    }

    #[inline]
    fn reach(&mut self, model: &Model, offset: i64) {
        self.states.reach(model, offset, &mut self.findings);
    }

    #[inline]
    fn record(&mut self, _: &Model, record: Record<'_>, applied: Option<(Request<'_>, Step)>) {
        let Some((request, step)) = applied else { return self.hygiene.undecodable(record, &mut self.findings) };
        let is_in_history = self.ledger.record(record.offset, request, step, &mut self.findings);
        if step.reuses_xid && !is_in_history {
            Hygiene::reused_xid(record.offset, request, &mut self.findings);
        }
    }
}
