//! `snapshot-state` and `replica-state`: each snapshot's and each replica's table and counters equal the replay at its
//! offset. Only digests are compared here; `explain` finds out what differs.

use crate::{
    Finding, Findings,
    case::{Case, Horizon},
    claims::{Claim, Claims},
    finding::Subject,
    model::Model,
    rules::saved_answer::SavedAnswers,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compared {
    /// It lies where the state is not known, or the replay started from it.
    No,
    Equal,
    Different,
}

pub struct States<'a> {
    claims: &'a Claims,
    case: &'a Case<'a>,
    /// By the claims' places.
    pub results: Vec<Compared>,
    pub answers: SavedAnswers<'a>,
    next: usize,
    next_offset: i64,
}

impl<'a> States<'a> {
    pub fn new(case: &'a Case<'a>, answers: SavedAnswers<'a>) -> Self {
        let claims = case.claims;
        Self { claims, case, results: vec![Compared::No; claims.all.len()], answers, next: 0, next_offset: i64::MAX }
    }

    pub fn start(&mut self, model: &Model, offset: i64) {
        self.answers.start(model, offset);
        self.move_to(self.claims.all.partition_point(|claim| claim.offset < offset));
    }

    fn move_to(&mut self, next: usize) {
        (self.next, self.next_offset) = (next, self.claims.all.get(next).map_or(i64::MAX, |claim| claim.offset));
    }

    #[inline]
    pub fn reach(&mut self, model: &Model, offset: i64, findings: &mut Findings) {
        while self.next_offset < offset {
            if self.claims.all[self.next].digest == model.digest {
                self.results[self.next] = Compared::Equal;
            } else {
                self.report(self.next, "differs from the replay", findings);
            }
            self.answers.compare(self.next, model, findings);
            self.move_to(self.next + 1);
        }
    }

    pub fn finish(&mut self, horizon: &Horizon, findings: &mut Findings) {
        // A snapshot that the replay started from was compared with itself.
        for trusted in horizon.coverage.trusted.iter().map(|&number| &self.claims.all[number]) {
            let twins = self.claims.all.iter().zip(&mut self.results).filter(|(claim, result)| {
                (claim.offset, claim.author, **result) == (trusted.offset, trusted.author, Compared::Equal)
                    && claim.place().is_some()
            });
            twins.for_each(|(_, result)| *result = Compared::No);
        }
        let end = horizon.coverage.end();
        if horizon.is_closed {
            // A run's end says nothing of snapshots that were written after it.
            let was_before_end = |claim: &Claim| {
                claim.place().is_none() || self.case.evidence.log_is_live || self.case.promised_end() == Some(end)
            };
            let beyond: Vec<_> = (0..self.results.len())
                .filter(|&number| self.claims.all[number].offset >= end && was_before_end(&self.claims.all[number]))
                .collect();
            for number in beyond {
                self.report(number, &format!("lies beyond the log, whose last offset is {}", end - 1), findings);
            }
        }
    }

    /// The offset of the last snapshot or state that was compared.
    pub fn last_compared(&self) -> Option<i64> {
        self.results.iter().rposition(|&result| result != Compared::No).map(|number| self.claims.all[number].offset)
    }

    #[cold]
    fn report(&mut self, number: usize, problem: &str, findings: &mut Findings) {
        let claim = &self.claims.all[number];
        self.results[number] = Compared::Different;
        let finding = Finding {
            offset: Some(claim.offset),
            message: format!("{} {problem}", self.claims.describe(claim, self.case.evidence)),
            subject: Subject::Claim(number, claim.digest),
            ..Finding::default()
        };
        findings.add(claim.rule(), Some(self.claims.author(claim)), finding);
    }
}
