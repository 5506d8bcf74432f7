//! One replay of the log, with every rule that depends on it.

use std::collections::BTreeMap;

use kafkatable_log::{Log, Record};
use kafkatable_protocol::Request;

use crate::{
    Error, Findings, Rule,
    case::{Case, Horizon},
    model::{Effect, Model},
    pairing::Pairing,
    rules::{
        exactly_once::Duplicates, log_hygiene::Hygiene, lost_write, real_time_order, rejected_write,
        saved_answer::SavedAnswers, state::States, unrequested_record::Invented, window, wrong_shard,
    },
    walk::{Observer, Walk},
};

pub struct Pass<'a> {
    case: &'a Case<'a>,
    pub pairing: Pairing<'a>,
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
            pairing: Pairing::new(history, run_starts.collect()),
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

        let Pass { pairing, states, findings, compared, invented, duplicates, .. } = &mut pass;
        pairing.finish(findings);
        lost_write::check(pairing, &horizon, findings);
        real_time_order::check(pairing, findings);
        window::check(pairing, &horizon, findings);
        std::mem::take(&mut pairing.unrequested).report(history, findings);
        invented.report(history, findings);
        states.finish(&horizon, findings);
        compared.extend([
            (Rule::RejectedWrite, rejected_write::check(pairing, findings)),
            (Rule::SavedAnswer, states.answers.finish(pairing, findings)),
            (Rule::ExactlyOnce, duplicates.tested(states.last_compared())),
        ]);
        findings.blame_by_name(&evidence.replica_names);
        findings.tidy();
        Ok((pass, horizon))
    }
}

impl Observer for Pass<'_> {
    fn start(&mut self, model: &Model, offset: i64) {
        self.pairing.start(model, offset);
        self.states.start(model, offset);
    }

    #[inline]
    fn likely_key(&self, client: u32) -> Option<u32> {
        self.pairing.next_key(client)
    }

    #[inline]
    fn reach(&mut self, model: &Model, offset: i64) {
        self.states.reach(model, offset, &mut self.findings);
    }

    #[inline]
    fn record(&mut self, _: &Model, record: Record<'_>, applied: Option<(Request<'_>, Effect)>) {
        let Some((request, effect)) = applied else { return self.hygiene.undecodable(record, &mut self.findings) };
        wrong_shard::check(self.case, record.offset, request, &mut self.findings);
        let placed_before = self.pairing.placed.len();
        let is_in_history = self.pairing.record(record.offset, request, effect, &mut self.findings);
        let placed_here = &self.pairing.placed[placed_before..];
        self.duplicates.record(&self.pairing, record.offset, effect, placed_here);
        if !is_in_history {
            self.invented.record(record.offset, request, effect, !placed_here.is_empty());
        }
        if effect.reuses_xid && !is_in_history {
            Hygiene::reused_xid(record.offset, request, &mut self.findings);
        }
    }
}
