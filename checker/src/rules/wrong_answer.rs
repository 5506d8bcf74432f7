//! `wrong-answer`, where the operation ran: each value, outcome and offset equals the replay there.

use kafkatable_protocol::Outcome;

use crate::{Finding, Findings, Rule, attempt::Answer, history::History, model::Effect, token::Token};

#[inline]
pub fn check_write(
    history: &History,
    row: u32,
    answer: Answer,
    position: i64,
    effect: Effect,
    findings: &mut Findings,
) {
    let outcome = effect.outcome.unwrap_or_default();
    let is_right = (answer.outcome == Outcome::Unspecified || answer.outcome == outcome)
        && answer.value.is_none_or(|value| value == effect.value)
        && answer.offset.is_none_or(|offset| offset == position);
    if !is_right {
        report_write(
            history,
            row,
            answer,
            Answer { outcome, value: Some(effect.value), offset: Some(position) },
            findings,
        );
    }
}

/// For a read that was sent once. Returns whether its value is right.
#[inline]
pub fn check_read(
    history: &History,
    row: u32,
    answer: Answer,
    position: i64,
    effect: Effect,
    findings: &mut Findings,
) -> bool {
    let wrong = answer.value.filter(|&value| value != effect.value);
    wrong.inspect(|&value| report_value(history, row, position, effect.value, value, findings)).is_none()
}

#[cold]
fn report_write(history: &History, row: u32, answer: Answer, right: Answer, findings: &mut Findings) {
    let (position, value) = (right.offset.unwrap_or_default(), right.value.unwrap_or_default());
    if let Some(wrong) = answer.value.filter(|&observed| observed != value) {
        return report_value(history, row, position, value, wrong, findings);
    }
    let finding = match answer.offset.filter(|&offset| offset != position) {
        Some(offset) => Finding::of_row(
            history,
            row,
            right.offset,
            format_args!("as run at offset {offset}, but it ran at {position}"),
        )
        .showing(format_args!("offset {position}"), format_args!("offset {offset}")),
        None => {
            let (expected, observed) = (right.outcome.as_str_name(), answer.outcome.as_str_name());
            Finding::of_row(
                history,
                row,
                right.offset,
                format_args!("with {observed}; the replay gives {expected} at offset {position}"),
            )
            .showing(expected, observed)
        }
    };
    findings.add_for_row(Rule::WrongAnswer, history, finding);
}

#[cold]
fn report_value(history: &History, row: u32, position: i64, right: Token, wrong: Token, findings: &mut Findings) {
    let (expected, observed) = (history.show(right), history.show(wrong));
    let message = format_args!("with {observed}; the replay gives {expected} at offset {position}");
    let finding = Finding::of_row(history, row, Some(position), message).showing(&expected, &observed);
    let confuses = [right, wrong].contains(&Token::NONE) && [right, wrong].contains(&Token::of_text(""));
    let cause = confuses.then(|| "it takes a missing key and an empty string for the same".to_owned());
    findings.add_for_row(Rule::WrongAnswer, history, Finding { value: Some(wrong), cause, ..finding });
}
