//! `wrong-shard`: each record lies in the shard of its key.
//!
//! A record does not say who wrote it. A replica is named only if, of those that serve this shard, it alone was sent
//! the request.

use std::collections::BTreeSet;

use kafkatable_protocol::Request;

use crate::{Finding, Findings, Rule, case::Case};

#[inline]
pub fn check(case: &Case<'_>, offset: i64, request: Request<'_>, findings: &mut Findings) {
    if !case.shard.holds(request.key) {
        report(case, offset, request, findings);
    }
}

#[cold]
fn report(case: &Case<'_>, offset: i64, request: Request<'_>, findings: &mut Findings) {
    let right = case.shard.shards().of_key(request.key);
    // The rows went with their key.
    let history = &case.histories[right.index()];
    let places = history.clients.find(request.client).map(|client| history.places_of_xid(client, request.counter));
    let rows = history.operations(places.unwrap_or_default()).flat_map(|operation| history.attempts(operation));
    let asked = rows.map(|&row| history.replica_of(row));
    let suspects: BTreeSet<_> = asked.filter(|name| case.history.replicas.find(name).is_some()).collect();
    let message = format!("the record at offset {offset} is {request}, whose key belongs to shard {right}");
    let finding = Finding::of_record(offset, request, message);
    let finding = finding.showing(format_args!("shard {right}"), format_args!("shard {}", case.shard));
    findings.add(Rule::WrongShard, suspects.first().copied().filter(|_| suspects.len() == 1), finding);
}
