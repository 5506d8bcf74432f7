//! `violations.csv` and `unanswered.csv`.

use kafkatable_checker::Finding;
use kafkatable_runfolder::{
    Error,
    sheet::{self, Sheet, optional},
};

use super::Results;
use crate::{
    files::{self, UNANSWERED_FILE, VIOLATIONS_FILE},
    words,
};

const VIOLATIONS: &str =
    "rule,severity,replica,offset,time,client,counter,key,expected,observed,message,cause,count,edge_case";
const UNANSWERED: &str = "client,counter,op,key,amount,fate,offset";

impl Results {
    /// The `count` column adds up to the number of violations, though only the first few of each group have a row.
    pub(super) fn write_violations(&self) -> Result<(), Error> {
        // A group may have lost all its kept findings to the replica that was really to blame.
        let unkept = [Finding::default()];
        let mut rows = Vec::new();
        for (rule, replica, group) in self.report.findings.iter() {
            let kept = if group.kept.is_empty() { &unkept[..] } else { &group.kept };
            rows.extend(kept.iter().enumerate().map(|(number, finding)| {
                let count = if number + 1 == kept.len() { group.count.saturating_sub(number as u64).max(1) } else { 1 };
                (rule, replica, finding, count)
            }));
        }
        rows.sort_by_key(|&(rule, _, finding, _)| (finding.offset.unwrap_or(i64::MAX), rule));

        let mut sheet = Sheet::create(self.folder.join(VIOLATIONS_FILE), VIOLATIONS.split(','))?;
        let text = |text: Option<&str>| sheet::text(text.unwrap_or_default());
        for (rule, replica, finding, count) in rows {
            sheet.row([
                rule.name().to_owned(),
                rule.severity().to_owned(),
                text(replica),
                optional(finding.offset),
                optional(finding.time_ns.map(|ns| format!("{:.6}", words::seconds(ns)))),
                text(finding.client.as_deref()),
                optional(finding.counter),
                text(finding.key.as_deref()),
                number_or_text(&finding.expected),
                number_or_text(&finding.observed),
                sheet::text(&finding.message),
                text(finding.cause.as_deref()),
                count.to_string(),
                text(self.edge_case_line(finding).as_deref()),
            ])?;
        }
        sheet.flush()
    }

    pub(super) fn write_unanswered(&self) -> Result<(), Error> {
        let path = self.folder.join(UNANSWERED_FILE);
        if self.report.unanswered.is_empty() {
            // An earlier check of this folder may have left one.
            return files::remove(&path);
        }
        let mut sheet = Sheet::create(path, UNANSWERED.split(','))?;
        for operation in &self.report.unanswered {
            sheet.row([
                sheet::text(&operation.xid.client),
                operation.xid.counter.to_string(),
                operation.op.method().name().to_owned(),
                sheet::text(&operation.key),
                optional(operation.op.amount()),
                operation.fate.name().to_owned(),
                optional(operation.fate.offset()),
            ])?;
        }
        sheet.flush()
    }
}

fn number_or_text(cell: &str) -> String {
    cell.parse::<i64>().map_or_else(|_| sheet::text(cell), |number| number.to_string())
}
