//! `saved-answer`: a replica of ours keeps the answer to each client's last write, holds it in its snapshots, and gives
//! it to a retry. A replica counts as ours if it has snapshots and all of them are sealed.
//!
//! Answers may be lost in one way only. A replica that loads another implementation's snapshot, or an abridged one,
//! lacks the answers of all writes up to that snapshot's offset, and so do its own snapshots from then on.

use kafkatable_log::{Log, Topic};
use kafkatable_protocol::Outcome;

use crate::{
    Error, Finding, Findings, Rule, case::Case, claims::Claim, digest::AnswerDigest, finding::Subject, model::Model,
    pairing::Pairing,
};

pub struct SavedAnswers<'a> {
    case: &'a Case<'a>,
    /// A redacted log has reads in place of some writes, so the replay lacks answers that its snapshots may hold.
    is_redacted: bool,
    /// The offset that the replay started from.
    start: i64,
    /// The answers of writes up to this offset may have been lost.
    lost_through: i64,
    /// The replay does not know the answers of writes up to this offset.
    unknown_through: i64,
    /// The author of the first wrong snapshot. Other replicas may have loaded that, so they are judged no further.
    culprit: Option<u32>,
    compared: u64,
}

fn holds_answers(claim: &Claim) -> bool {
    claim.sealed_every.is_some() && !claim.is_abridged
}

impl<'a> SavedAnswers<'a> {
    pub fn new(case: &'a Case<'a>, log: &mut dyn Log) -> Result<Self, Error> {
        // If snapshots are gone from the log, any of them may have been one without answers.
        let has_all_snapshots = case.claims.damage.is_none() && log.span(Topic::Snapshot)?.start == 0;
        let lost_through = if has_all_snapshots { -1 } else { i64::MAX };
        let is_redacted = log.kept_prefix().is_some();
        Ok(Self { case, is_redacted, start: -1, lost_through, unknown_through: -1, culprit: None, compared: 0 })
    }

    pub fn start(&mut self, model: &Model, offset: i64) {
        let oldest = model.saved_answers().filter_map(|(_, last)| last.answer.offset).min();
        self.unknown_through = oldest.map_or(offset, |oldest| oldest.saturating_sub(1));
        (self.start, self.lost_through) = (offset, self.lost_through.max(offset));
    }

    /// Takes the claims in the order of their offsets, each with the model at its offset.
    pub fn compare(&mut self, number: usize, model: &Model, findings: &mut Findings) {
        let Case { claims, evidence, .. } = *self.case;
        let claim = &claims.all[number];
        if claim.place().is_none() || claim.offset <= self.start {
            return;
        }
        if claim.digest != model.digest {
            self.culprit.get_or_insert(claim.author);
        } else if !holds_answers(claim) {
            self.lost_through = self.lost_through.max(claim.offset);
        } else if self.may_judge(claim.author) && self.knows_answers_of(claim) {
            self.compared += 1;
            if !self.is_right(claim, model) {
                self.culprit = Some(claim.author);
                let message = format!("{} has a saved answer wrong, or lacks one", claims.describe(claim, evidence));
                let (offset, subject) = (Some(claim.offset), Subject::Claim(number, claim.digest));
                let finding = Finding { offset, message, subject, ..Finding::default() };
                findings.add(Rule::SavedAnswer, Some(claims.author(claim)), finding);
            }
        }
    }

    fn may_judge(&self, author: u32) -> bool {
        self.culprit.is_none_or(|culprit| culprit == author)
    }

    fn knows_answers_of(&self, claim: &Claim) -> bool {
        !self.is_redacted && claim.answers.oldest.is_none_or(|oldest| oldest > self.unknown_through)
    }

    /// It must hold every answer from its oldest on, and every answer that cannot have been lost.
    fn is_right(&self, claim: &Claim, model: &Model) -> bool {
        let first_owed = claim.answers.oldest.unwrap_or(i64::MAX).min(self.lost_through.saturating_add(1));
        let mut owed = AnswerDigest::default();
        for (client, last) in model.saved_answers().filter(|(_, last)| last.answer.offset >= Some(first_owed)) {
            owed.add(client, last);
        }
        owed == claim.answers
    }

    /// Checks that our replicas gave an outcome with each answer to a write that ran. Returns how many snapshots and
    /// answers the rule has compared.
    pub fn finish(&mut self, pairing: &Pairing<'_>, findings: &mut Findings) -> u64 {
        let Case { claims, history, evidence, .. } = *self.case;
        let snapshots = || claims.all.iter().filter(|claim| claim.place().is_some());
        let without_answers = snapshots().filter(|claim| !holds_answers(claim));
        let lost_through = without_answers.map(|claim| claim.offset).fold(self.lost_through, i64::max);
        let is_ours = |replica: &str| {
            let name = evidence.replica_names.get(replica).map_or(replica, String::as_str);
            let author = claims.authors.find(name).filter(|&author| self.may_judge(author));
            let mut own = snapshots().filter(|claim| Some(claim.author) == author).peekable();
            own.peek().is_some() && own.all(|claim| claim.sealed_every.is_some())
        };
        let is_ours: Vec<_> = history.replicas.iter().map(is_ours).collect();
        let is_owed = |row: u32| {
            // A history that a user's client wrote need not have the outcomes.
            is_ours[usize::from(history.row(row).replica)] && evidence.histories[history.file_of(row)].run.is_some()
        };
        let later = &pairing.placed[pairing.placed.partition_point(|placed| placed.position() <= lost_through)..];
        for placed in later.iter().filter(|it| pairing.standing(it.operation).ran()) {
            let answers = history.answers(history.attempts(placed.operation));
            for (row, answer) in answers.filter(|&(row, _)| !history.row(row).is_read() && is_owed(row)) {
                self.compared += 1;
                if answer.outcome == Outcome::Unspecified {
                    let offset = placed.position();
                    let message =
                        format_args!("without an outcome, though it ran at offset {offset} and must be remembered");
                    let finding = Finding::of_row(history, row, Some(offset), message).showing("an outcome", "none");
                    findings.add_for_row(Rule::SavedAnswer, history, finding);
                }
            }
        }
        self.compared
    }
}
