//! `negative-value`: in no answer, snapshot or state. It needs no replay, so it holds where the log is missing too.

use crate::{Finding, Findings, Rule, case::Case, finding::Subject, token::Token};

pub fn check(case: &Case<'_>, findings: &mut Findings) {
    let Case { history, claims, evidence, .. } = *case;
    // Where the replay knows an answer's position, the finding about its value has that already.
    let position_of = |findings: &Findings, row| {
        let wrong = findings.groups.get(&(Some(history.replica_of(row).to_owned()), Rule::WrongAnswer))?;
        wrong.kept.iter().find(|finding| finding.subject == Subject::PackedAttempt(row))?.offset
    };
    for (row, attempt) in (0..).zip(&history.rows) {
        if let Ok(answer) = attempt.result()
            && let Some(value @ ..0) = answer.value.and_then(Token::count)
        {
            let finding = Finding::of_row(
                history,
                row,
                position_of(findings, row).or(answer.offset),
                format_args!("with {value}"),
            );
            findings.add_for_row(Rule::NegativeValue, history, finding.showing("0 or more", value));
        }
    }
    for (number, claim) in claims.all.iter().enumerate().filter(|(_, claim)| claim.has_negative) {
        let message = format!("{} holds a negative value", claims.describe(claim, evidence));
        let finding = Finding {
            offset: Some(claim.offset),
            message,
            subject: Subject::Claim(number, claim.digest),
            ..Finding::default()
        };
        findings.add(Rule::NegativeValue, Some(claims.author(claim)), finding.showing("0 or more", "below 0"));
    }
}
