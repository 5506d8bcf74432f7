//! A run as test cases.

use kafkatable_checker::{Rule, Verdict};
use kafkatable_protocol::text::{counted, grouped};

use super::{Results, edge_cases::Played};
use crate::{
    document::capped,
    junit::{Case, Status, Suite},
};

const DETAILS_SHOWN: usize = 50;

impl Results {
    pub(crate) fn suite(&self, name: &str) -> Suite {
        let mut cases = vec![self.evidence_case()];
        cases.extend(Rule::all().map(|rule| self.rule_case(rule)));
        cases.extend(self.edge_cases().iter().map(edge_case));
        cases.extend(self.thresholds.iter().map(|judged| {
            let status = if judged.met { Status::Passed } else { Status::Failure };
            Case::new("thresholds", &judged.threshold, status, format!("observed {}", judged.observed))
        }));
        cases.extend(self.left_out().map(|left| Case::new("faults", &left.fault, Status::Skipped, &left.reason)));
        Suite { name: name.into(), cases }
    }

    /// Without this case, rules that held on half of the evidence would make an incomplete check look green.
    fn evidence_case(&self) -> Case {
        let (status, message) = if self.report.damage.is_some() {
            (Status::Error, "the log is damaged".to_owned())
        } else if self.lacks_evidence() {
            (Status::Error, "inconclusive: evidence is missing".to_owned())
        } else {
            (if self.verdict() == Verdict::Unchecked { Status::Skipped } else { Status::Passed }, self.compared())
        };
        let details = capped(self.report.damage.iter().chain(&self.report.missing).cloned(), DETAILS_SHOWN);
        Case { details, ..Case::new("check", "evidence", status, message) }
    }

    fn rule_case(&self, rule: Rule) -> Case {
        let (policy, findings) = (&self.report.policy, &self.report.findings);
        let (compared, violations) = (self.compared_by(rule), findings.count(rule));
        let found = format!("{} compared, {}", grouped(compared), counted(violations, "finding"));
        let (status, message) = if policy.allow.contains(&rule) {
            (Status::Skipped, format!("waived; {found}"))
        } else if violations > 0 && policy.counts(rule) {
            (Status::Failure, format!("{found}; the rule: {}", rule.promise()))
        } else if violations == 0 && compared == 0 {
            (Status::Skipped, "nothing was compared".to_owned())
        } else {
            (Status::Passed, found)
        };
        let groups = findings.iter().filter(|&(of, ..)| of == rule);
        let details = capped(groups.map(|(_, replica, group)| self.group_line(rule, replica, group)), DETAILS_SHOWN);
        Case { details, ..Case::new("rules", rule.name(), status, message) }
    }
}

fn edge_case(played: &Played<'_>) -> Case {
    // One that is only unfinished is skipped: the rule or the evidence that is at fault has a case of its own.
    let status = match (played.failed.is_empty(), played.inconclusive.is_empty()) {
        (false, _) => Status::Failure,
        (true, false) => Status::Skipped,
        (true, true) => Status::Passed,
    };
    Case::new("edge-cases", played.name, status, played.line())
}
