//! `unrequested-record`: a record under one of the history's xids matches a row.
//!
//! A record does not say who wrote it. The suspects are all replicas that were asked for its xid, and one is named
//! only if it alone is common to all such findings.

use std::{collections::BTreeSet, ops::Range};

use kafkatable::Request;

use crate::{
    Finding, Findings, Rule,
    finding::Subject,
    history::{History, Operation},
};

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
            subject: Subject::Row(row),
            ..Finding::of_row(history, row, Some(offset), "")
        };
        let cause = "a replica changed the request on its way into the log";
        self.found.add(Rule::UnrequestedRecord, None, finding.showing(sent, record).because(cause));
    }

    pub fn report(self, history: &History, findings: &mut Findings) {
        let only = self.suspects.filter(|suspects| suspects.len() == 1).and_then(|mut suspects| suspects.pop_first());
        for group in self.found.groups.into_values() {
            findings.merge(Rule::UnrequestedRecord, only.map(|replica| history.replicas.name(replica.into())), group);
        }
    }
}
