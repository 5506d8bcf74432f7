//! A replay of a trimmed log rests on a snapshot that it cannot verify. If another implementation wrote that snapshot,
//! a difference from the replay may be its fault, and must not be held against a replica that is right.

use std::ops::Range;

use kafkatable_log::{Log, trust::Trust};
use kafkatable_protocol::text::{Quoted, counted};

use crate::{
    Error, Findings, Rule,
    case::Case,
    claims::Claims,
    digest::Digest,
    history::History,
    model::Model,
    rules::state::Compared,
    walk::{Coverage, Observer, Walk},
};

/// A foreign snapshot that is older than any of ours lets the replay cover more. It is used only if that replay leads
/// to our oldest snapshot. If it does not, the replay starts from ours, as a replica would, and this says why.
pub fn pass_over_refuted(
    claims: &mut Claims,
    history: &History,
    log: &mut dyn Log,
    span: &Range<i64>,
) -> Result<Option<String>, Error> {
    let own = claims.starts(span).find(|&number| claims.trust(number) == Trust::Own);
    let Some(own) = own.filter(|&own| span.start > 0 && claims.starts(span).next() != Some(own)) else {
        return Ok(None);
    };
    let (own, mut last) = (claims.all[own], LastDigest::default());
    let walk = Walk { claims, span: span.start..own.offset + 1, from: None, progress: &|_| {} };
    let coverage = walk.run(log, Model::new(history.kind, &history.keys, &history.clients), &mut last)?;
    let Some(&start) = coverage.trusted.last().filter(|_| coverage.end() > own.offset && last.0 != own.digest) else {
        return Ok(None);
    };
    claims.foreign_from = own.offset + 1;
    let named = |claim: &crate::claims::Claim| format!("offset {} by {}", claim.offset, Quoted(claims.author(claim)));
    Ok(Some(format!(
        "a replay from the snapshot of {} does not lead to that of {}, and the records that would show which is \
         wrong are gone",
        named(&claims.all[start]),
        named(&own)
    )))
}

#[derive(Default)]
struct LastDigest(Digest);

impl Observer for LastDigest {
    fn reach(&mut self, model: &Model, _: i64) {
        self.0 = model.digest;
    }
}

/// If the replay started from a foreign snapshot that none of ours confirms, takes back the differences of each replica
/// that has not agreed with the replay since. Returns a sentence for each, which makes the check inconclusive.
pub fn withhold_blame(
    case: &Case<'_>,
    coverage: &Coverage,
    results: &[Compared],
    findings: &mut Findings,
) -> Vec<String> {
    let claims = case.claims;
    let mut sentences = Vec::new();
    for &start in coverage.trusted.iter().filter(|&&start| claims.trust(start) == Trust::Foreign) {
        let foreign = &claims.all[start];
        let agreeing = || (start..results.len()).filter(|&number| results[number] == Compared::Equal);
        if agreeing().any(|number| claims.trust(number) == Trust::Own) {
            continue;
        }
        let has_agreed = |replica: &str| {
            replica == claims.author(foreign) || agreeing().any(|number| claims.author(&claims.all[number]) == replica)
        };
        findings.groups.retain(|(replica, rule), group| {
            let rests_on_replay = rule.shows_divergence() || *rule == Rule::WatchState;
            let is_after = group.kept.iter().all(|finding| finding.order().0 >= foreign.offset);
            let Some(replica) =
                replica.as_deref().filter(|&replica| rests_on_replay && is_after && !has_agreed(replica))
            else {
                return true;
            };
            sentences.push(format!(
                "{} differs from the replay in {} of {rule}, but the replay rests on {}, which nothing confirms",
                Quoted(replica),
                counted(group.count, "check"),
                claims.describe(foreign, case.evidence)
            ));
            false
        });
    }
    sentences
}
