//! `log-hygiene`: undecodable records, and an xid used for two different requests, unless that was done on purpose.

use std::collections::BTreeSet;

use kafkatable_log::Record;
use kafkatable_protocol::Request;
use kafkatable_runfolder::faults::{Fault, JUNK};

use crate::{Finding, Findings, Rule};

pub struct Hygiene {
    planted: BTreeSet<i64>,
}

impl Hygiene {
    pub fn new<'a>(faults: impl Iterator<Item = &'a Fault>) -> Self {
        Self { planted: faults.filter(|fault| fault.fault == JUNK).filter_map(|fault| fault.offset).collect() }
    }

    #[cold]
    pub fn undecodable(&self, record: Record<'_>, findings: &mut Findings) {
        if self.planted.contains(&record.offset) {
            return;
        }
        let what = match record.value {
            None => "is null",
            Some([]) => "is empty",
            Some(_) => "holds no request",
        };
        let message = format!("the record at offset {} {what}", record.offset);
        findings.add(Rule::LogHygiene, None, Finding { offset: Some(record.offset), message, ..Finding::default() });
    }

    #[cold]
    pub fn reused_xid(offset: i64, request: Request<'_>, findings: &mut Findings) {
        let message = format!("{request}, at offset {offset}, was dropped: another request had run under its xid");
        let finding = Finding::of_record(offset, request, message);
        findings.add(Rule::LogHygiene, None, finding);
    }
}
