//! `unrequested-record`: a record under one of the history's xids matches a row. In `run` nobody else uses the table,
//! so there every write that ran must match a row, whatever its xid.
//!
//! A record does not say who wrote it. The suspects are all replicas that were asked for something like it, and one is
//! named only if it alone is common to all such findings.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use kafkatable_protocol::{Op, Request, Shard};

use crate::{
    Finding, Findings, Rule,
    finding::Subject,
    history::{History, Operation},
    model::Effect,
    token::Token,
};

/// An invented write may equal a requested one by chance, so it takes this many different ones to name a replica.
const COPIES_MIN: usize = 8;
const COPIES_KEPT: usize = 1000;

/// Records whose xid is in the history, with other content.
#[derive(Default)]
pub struct Unrequested {
    found: Findings,
    suspects: Option<BTreeSet<u16>>,
    /// The xids whose replicas `suspects` has taken in, each by its first operation.
    seen: BTreeSet<Operation>,
}

impl Unrequested {
    /// `places` are those of the rows under the record's xid.
    #[cold]
    pub fn add(&mut self, history: &History, places: Range<usize>, offset: i64, record: Request<'_>) {
        let first = Operation(places.start as u32);
        if self.seen.insert(first) {
            let rows = history.operations(places).flat_map(|operation| history.attempts(operation));
            let asked: BTreeSet<_> = rows.map(|&row| history.row(row).replica).collect();
            self.suspects = Some(self.suspects.take().map_or(asked.clone(), |suspects| &suspects & &asked));
        }
        let row = history.attempts(first)[0];
        let sent = history.request(row);
        let finding = Finding {
            message: format!("the record at offset {offset} is {record}, but what was sent is {sent}"),
            subject: Subject::PackedAttempt(row),
            ..Finding::of_row(history, row, Some(offset), "")
        };
        self.found.add(Rule::UnrequestedRecord, None, finding.showing(sent, record));
    }

    pub fn report(self, history: &History, findings: &mut Findings) {
        blame(self.found, self.suspects, history, findings);
    }
}

/// Records that ran under an xid that the history lacks, in a table that only the history's clients use.
pub struct Invented {
    shard: Shard,
    /// From this offset on, others may use the table.
    end: i64,
    found: Findings,
    /// For each key and operation among them, the replicas that were sent the same under another xid.
    asked: BTreeMap<(Option<u32>, Op<Token>), BTreeSet<u16>>,
}

impl Invented {
    pub fn new(shard: Shard, end: i64) -> Self {
        Self { shard, end, found: Findings::default(), asked: BTreeMap::new() }
    }

    /// Takes a record whose xid no row has. Replicas and the harness may read for their own purposes, so a read is a
    /// finding only if it `overtakes`: if it used up the counter of a request in the history.
    #[inline]
    pub fn record(&mut self, offset: i64, request: Request<'_>, effect: Effect, overtakes: bool) {
        let does_harm = effect.outcome.is_some() && (overtakes || !effect.op.is_read());
        // The row of a record in the wrong shard went with its key, and `wrong-shard` reports that record.
        if offset < self.end && does_harm && self.shard.holds(request.key) {
            self.add(offset, request, effect);
        }
    }

    #[cold]
    fn add(&mut self, offset: i64, request: Request<'_>, effect: Effect) {
        if self.asked.len() < COPIES_KEPT {
            self.asked.entry((effect.key, effect.op)).or_default();
        }
        let message = format!("the record at offset {offset} is {request}, which ran though no client sent it");
        let finding = Finding::of_record(offset, request, message).showing("no such record", request);
        self.found.add(Rule::UnrequestedRecord, None, finding);
    }

    pub fn report(&mut self, history: &History, findings: &mut Findings) {
        let mut suspects = None;
        if self.asked.len() >= COPIES_MIN {
            for row in &history.rows {
                self.asked.entry((Some(row.key), row.op())).and_modify(|asked| _ = asked.insert(row.replica));
            }
            suspects = self.asked.values().cloned().reduce(|all, more| &all & &more);
        }
        blame(std::mem::take(&mut self.found), suspects, history, findings);
    }
}

fn blame(found: Findings, suspects: Option<BTreeSet<u16>>, history: &History, findings: &mut Findings) {
    let only = suspects.filter(|suspects| suspects.len() == 1).and_then(|mut suspects| suspects.pop_first());
    for group in found.groups.into_values() {
        findings.merge(Rule::UnrequestedRecord, only.map(|replica| history.replicas.name(replica.into())), group);
    }
}
