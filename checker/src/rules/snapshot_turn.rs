//! `snapshot-turn`: a snapshot lies on a turn, uses that turn's entry, and is by the replica that the entry names.

use std::collections::BTreeSet;

use kafkatable_log::{Log, Topic};
use kafkatable_protocol::{text::Quoted, wire::SnapshotOrdering};
use prost::Message;

use crate::{
    Error, Finding, Findings, Rule,
    case::Case,
    claims::{Claim, Claims},
};

fn snapshots(claims: &Claims) -> impl Iterator<Item = &Claim> {
    claims.all.iter().filter(|claim| claim.place().is_some() && claim.offset >= 0)
}

/// Each X that four snapshots in a row keep to, among those that state none.
fn implied_everies(claims: &Claims) -> BTreeSet<i64> {
    let foreign: Vec<_> = snapshots(claims).filter(|claim| claim.sealed_every.is_none()).collect();
    let effect = |pair: &[&Claim]| {
        let (offsets, entries) =
            (pair[1].offset - pair[0].offset, pair[1].ordering_offset.checked_sub(pair[0].ordering_offset)?);
        offsets
            .checked_div(entries)
            .filter(|&every| every > 0 && every * entries == offsets && pair[0].offset % every == 0)
    };
    foreign
        .windows(4)
        .filter_map(|four| effect(four).filter(|&every| four.windows(2).all(|pair| effect(pair) == Some(every))))
        .collect()
}

/// Returns how many snapshots were compared.
pub fn check(case: &Case<'_>, log: &mut dyn Log, findings: &mut Findings) -> Result<u64, Error> {
    let Case { claims, evidence, .. } = *case;
    let mut everies = match evidence.snapshot_every.filter(|&every| every > 0) {
        Some(every) => BTreeSet::from([every.into()]),
        None => {
            implied_everies(claims).into_iter().chain(claims.usual_every().map(|every| every.get().into())).collect()
        }
    };
    // A given X is today's, and the table may have had others.
    everies.extend(snapshots(claims).filter_map(|claim| claim.sealed_every).filter(|&every| every > 0).map(i64::from));
    // After a change of X, replicas may number the entries differently.
    let only_every = everies.first().filter(|_| everies.len() == 1).copied();
    let is_whole = case.span.start == 0 && log.span(Topic::Snapshot)?.start == 0 && log.span(Topic::Parts)?.start == 0;
    let never_changed = |every: i64| {
        snapshots(claims).find(|claim| claim.offset > 0).is_none_or(|first| {
            first.sealed_every.is_none() || is_whole || first.ordering_offset == first.offset / every
        })
    };
    let numbering = only_every.filter(|&every| never_changed(every));

    let mut report = |claim: &Claim, problem: String, expected: String, observed: String| {
        let message = format!("{} {problem}", claims.describe(claim, evidence));
        let finding = Finding { offset: Some(claim.offset), message, expected, observed, ..Finding::default() };
        findings.add(Rule::SnapshotTurn, Some(claims.author(claim)), finding);
    };
    let (mut by_entry, mut compared) = (Vec::new(), 0);
    // One that states no X was not taken on a turn: it is what a restored table starts with.
    for claim in snapshots(claims).filter(|claim| claim.sealed_every != Some(0) && !claim.is_abridged) {
        compared += 1;
        let (offset, entry) = (claim.offset, claim.ordering_offset);
        if !everies.is_empty() && everies.iter().all(|every| offset % every != 0) {
            let listed = everies.iter().map(i64::to_string).collect::<Vec<_>>().join(" or ");
            report(
                claim,
                format!("lies on no turn: X is {listed}"),
                format!("a multiple of {listed}"),
                offset.to_string(),
            );
        } else if let Some(right) = numbering.map(|every| offset / every).filter(|&right| right != entry) {
            report(
                claim,
                format!("uses ordering entry {entry}; that turn's is {right}"),
                right.to_string(),
                entry.to_string(),
            );
        } else {
            by_entry.push(claim);
        }
    }

    by_entry.sort_by_key(|claim| claim.ordering_offset);
    let span = log.span(Topic::Ordering)?;
    let mut waiting = by_entry.iter().filter(|claim| span.contains(&claim.ordering_offset)).peekable();
    let start = waiting.peek().map_or(span.end, |claim| claim.ordering_offset);
    log.read_records(Topic::Ordering, start..span.end, &mut |record| {
        while let Some(claim) = waiting.next_if(|claim| claim.ordering_offset <= record.offset) {
            let named = SnapshotOrdering::decode(record.bytes()).unwrap_or_default().replica_id;
            if claim.ordering_offset == record.offset && named != claims.author(claim) {
                let problem = format!("uses ordering entry {}, which names {}", record.offset, Quoted(&named));
                report(claim, problem, Quoted(&named).to_string(), Quoted(claims.author(claim)).to_string());
            }
        }
    })?;
    Ok(compared)
}
