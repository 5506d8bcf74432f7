//! One replay of the log, with every rule that depends on it.

use std::collections::BTreeMap;

use kafkatable_log::{Log, Record};
use kafkatable_protocol::Request;

use crate::{
    Error, Findings, Rule,
    case::{Case, Horizon},
    ledger::Ledger,
    model::{Model, Step},
    rules::{
        exactly_once::Duplicates, log_hygiene::Hygiene, lost_write, real_time_order, rejected_write,
        saved_answer::SavedAnswers, state::States, unrequested_record::Invented, window, wrong_shard,
    },
    walk::{Observer, Walk},
};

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

impl<'a> Pass<'a> {
    pub fn run(
        case: &'a Case<'a>,
        log: &mut dyn Log,
        from: Option<usize>,
        progress: &dyn Fn(i64),
    ) -> Result<(Self, Horizon), Error> {
        let Case { evidence, history, claims, .. } = *case;
        let run_starts = evidence
            .histories
            .iter()
            .map(|file| file.run.and_then(|run| evidence.runs[run].shard(case.shard)?.log_end_before).unwrap_or(0));
        let mut pass = Pass {
            case,
            ledger: Ledger::new(history, run_starts.collect()),
            states: States::new(case, SavedAnswers::new(case, log)?),
            findings: Findings::default(),
            hygiene: Hygiene::new(case.faults().filter(|fault| fault.shard == case.shard)),
            compared: BTreeMap::new(),
            invented: Invented::new(case.shard, case.exclusive_end()),
            duplicates: Duplicates::default(),
        };
        let coverage = Walk { claims, span: case.span.clone(), from, progress }.run(log, case.model(), &mut pass)?;
        let closing_end = if evidence.log_is_live { Some(case.span.end) } else { case.promised_end() };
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
