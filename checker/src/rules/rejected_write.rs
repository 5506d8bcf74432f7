//! `rejected-write`: a final error promises that the attempt ran nothing, so a write that got no other reply must not
//! have run. After any other reply, that attempt may be the one that ran.

use crate::{
    Finding, Findings, Rule,
    pairing::{Pairing, Standing},
};

/// Returns how many writes got only final errors.
pub fn check(pairing: &Pairing<'_>, findings: &mut Findings) -> u64 {
    let history = pairing.history;
    let rejection = |row: u32| history.row(row).result().err().filter(|&code| code.is_final());
    let mut rejected = 0;
    // A row that is lacking could be that of a retry.
    for &(operation, position, _) in pairing.unanswered.iter().filter(|_| history.is_whole) {
        let (attempts, standing) = (history.attempts(operation), pairing.standing(operation));
        let first = attempts[0];
        let Some(code) = rejection(first).filter(|_| attempts.iter().all(|&row| rejection(row).is_some())) else {
            continue;
        };
        if history.row(first).is_read() || standing == Standing::Unknown {
            continue;
        }
        rejected += 1;
        let Some(offset) = position.filter(|_| standing.ran()) else { continue };
        let message = format_args!("with the final error {}, yet it ran at offset {offset}", code.name());
        let finding = Finding::of_row(history, first, position, message).showing("not run", "run");
        // A record does not say who wrote it.
        let replica = history.replica_of(first);
        let is_alone = attempts.iter().all(|&row| history.replica_of(row) == replica);
        findings.add(Rule::RejectedWrite, is_alone.then_some(replica), finding);
    }
    rejected
}
