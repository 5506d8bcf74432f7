//! Gathers what proves each replica's first finding, and finds `exactly-once` behind a wrong value: the observed
//! value is what applying a known duplicate again would give.

use std::collections::VecDeque;

use kafkatable_log::{Log, Record};
use kafkatable_protocol::{Op, Outcome, Request};
use kafkatable_runfolder::faults::Fault;

use super::{difference::last_right, trace::Event};
use crate::{
    Error, Finding, Findings, Rule,
    case::Case,
    finding::Subject,
    history::History,
    model::{self, Effect, Model},
    rules::state::Compared,
    token::Token,
    walk::Observer,
};

pub const STORIES_MAX: usize = 8;
const RECORDS_SHOWN: usize = 5;
const NEARBY_SHOWN: usize = 12;
const DUPLICATES_KEPT: usize = 8;
/// A fault that ended this long before a finding may still be its trigger.
const FAULT_REACH_NS: i64 = 1_000_000_000;

/// A replica's first finding, told in full. Its later ones are most likely consequences.
#[derive(Clone, Debug)]
pub struct Story {
    pub rule: Rule,
    pub replica: Option<String>,
    pub finding: Finding,
    /// The last records of its key, or else of its client, up to its offset.
    pub records: Vec<Event>,
    pub faults: Vec<Fault>,
    /// Attempts on its key around its time.
    pub nearby: Vec<Nearby>,
}

#[derive(Clone, Debug)]
pub struct Nearby {
    pub replica: String,
    /// The request and its answer, safe to print.
    pub text: String,
    pub start_ns: i64,
    pub end_ns: i64,
    pub is_subject: bool,
}

/// `counts` tells which rules decide the verdict; their findings are told first.
pub fn tell(
    case: &Case<'_>,
    results: &[Compared],
    log: &mut dyn Log,
    findings: &mut Findings,
    counts: impl Fn(Rule) -> bool,
) -> Result<Vec<Story>, Error> {
    let mut firsts: Vec<_> =
        findings.iter().filter_map(|(rule, replica, group)| Some((rule, replica, group.kept.first()?))).collect();
    firsts.sort_by_key(|&(rule, _, finding)| (!counts(rule), rule.is_warning(), finding.order().0, rule));
    let mut watches: Vec<Watch> = Vec::new();
    for (rule, replica, finding) in firsts {
        let is_new = watches.iter().all(|watch| watch.story.replica.as_deref() != replica);
        if is_new && watches.len() < STORIES_MAX {
            let right_until = replica
                .zip(finding.offset)
                .and_then(|(replica, offset)| last_right(case.claims, results, replica, offset));
            let (replica, finding) = (replica.map(str::to_owned), finding.clone());
            let story = Story { rule, replica, finding, records: Vec::new(), faults: Vec::new(), nearby: Vec::new() };
            watches.push(Watch::new(story, case.history, right_until));
        }
    }
    if let Some(end) = watches.iter().filter(|watch| watch.is_about_records()).map(|watch| watch.until).max() {
        case.walk(log, None, end.saturating_add(1), &mut watches)?;
    }
    let mut stories = Vec::new();
    for watch in watches {
        let (mut story, repeated) = (watch.story, watch.repeated);
        story.records = watch.records.into();
        if let Some(duplicate) = repeated.filter(|_| story.finding.cause.is_none() && story.rule.shows_divergence()) {
            let request = duplicate.xid.request(&duplicate.key, duplicate.op.borrowed());
            story.finding.cause =
                Some(format!("it applied the duplicate at offset {} again ({request})", duplicate.offset));
            story.rule = Rule::ExactlyOnce;
            findings.add(Rule::ExactlyOnce, story.replica.as_deref(), story.finding.clone());
        }
        add_surroundings(case, &mut story, watch.timestamp_ms);
        stories.push(story);
    }
    findings.tidy();
    Ok(stories)
}

struct Watch {
    story: Story,
    until: i64,
    /// Up to here the replica is known to have been right.
    right_until: Option<i64>,
    records: VecDeque<Event>,
    timestamp_ms: Option<i64>,
    /// Since the key was last set or removed.
    duplicates: VecDeque<(Op<Token>, Event)>,
    /// The key's value if every duplicate had been applied again.
    doubled: Option<Token>,
    /// The duplicate that explains the observed value.
    repeated: Option<Event>,
}

impl Watch {
    fn new(story: Story, history: &History, right_until: Option<i64>) -> Self {
        // A retry's answer may be that of a later copy.
        let claimed = if let Subject::PackedAttempt(row) = story.finding.subject {
            history.row(row).result().ok().and_then(|answer| answer.offset)
        } else {
            None
        };
        let until = story.finding.offset.max(claimed).unwrap_or(-1);
        Self {
            story,
            until,
            right_until,
            records: VecDeque::new(),
            timestamp_ms: None,
            duplicates: VecDeque::new(),
            doubled: None,
            repeated: None,
        }
    }

    fn is_about_records(&self) -> bool {
        self.until >= 0 && !self.story.rule.is_warning()
    }

    fn see(&mut self, model: &Model, record: Record<'_>, request: Request<'_>, effect: Effect) {
        let finding = &self.story.finding;
        let is_past = Some(record.offset) > finding.offset;
        if !is_past {
            self.timestamp_ms = Some(record.timestamp_ms);
        }
        let is_own = finding.client.as_deref() == Some(request.client);
        if !finding.key.as_deref().map_or(is_own, |key| key == request.key) || (is_past && !is_own) {
            return;
        }
        let event = Event::new(model, record, request, effect);
        let observed = finding.value;
        if !effect.op.is_read() && Some(record.offset) > self.right_until {
            let again = |value| model::run(effect.op, value).1;
            self.doubled = self.doubled.map(again).or_else(|| effect.outcome.is_none().then(|| again(effect.value)));
            if effect.outcome.is_none() {
                if is_own
                    && finding.counter == Some(request.counter)
                    && is_past
                    && observed.is_none_or(|value| value == again(effect.value))
                {
                    self.repeated = Some(event.clone());
                }
                self.duplicates.truncate(DUPLICATES_KEPT - 1);
                self.duplicates.push_front((effect.op, event.clone()));
            } else if effect.op.amount().is_none() {
                self.duplicates.clear();
            }
        }
        if !is_past {
            let explains = |(op, _): &&(Op<Token>, Event)| Some(model::run(*op, effect.value).1) == observed;
            let by_all = self.duplicates.back().filter(|_| self.doubled == observed);
            self.repeated = self
                .duplicates
                .iter()
                .find(explains)
                .or(by_all)
                .filter(|_| observed.is_some())
                .map(|(_, event)| event.clone());
        }
        // Reads change nothing, so only the last record may be one.
        self.records.pop_back_if(|last| {
            finding.key.is_some() && last.op.is_read() && last.outcome == Some(Outcome::Unspecified)
        });
        self.records.push_back(event);
        if self.records.len() > RECORDS_SHOWN {
            self.records.pop_front();
        }
    }
}

impl Observer for Vec<Watch> {
    fn record(&mut self, model: &Model, record: Record<'_>, applied: Option<(Request<'_>, Effect)>) {
        let Some((request, effect)) = applied else { return };
        self.iter_mut()
            .filter(|watch| watch.is_about_records() && record.offset <= watch.until)
            .for_each(|watch| watch.see(model, record, request, effect));
    }
}

fn add_surroundings(case: &Case<'_>, story: &mut Story, timestamp_ms: Option<i64>) {
    let (history, finding) = (case.history, &mut story.finding);
    let origin_ns = case.evidence.runs.first().map(|run| run.clock_origin_unix_ns);
    let by_record =
        timestamp_ms.zip(origin_ns).and_then(|(ms, origin_ns)| ms.checked_mul(1_000_000)?.checked_sub(origin_ns));
    finding.time_ns = finding.time_ns.or(by_record);
    let Some(time_ns) = finding.time_ns else { return };
    let at_work = |fault: &&Fault| fault.start_ns <= time_ns && time_ns <= fault.end_ns.saturating_add(FAULT_REACH_NS);
    story.faults = case.faults().filter(at_work).cloned().collect();

    let subject = if let Subject::PackedAttempt(row) = finding.subject { Some(row) } else { None };
    let Some(key) = finding.key.as_deref().and_then(|key| history.keys.find(key)) else { return };
    let mut rows: Vec<_> = history
        .rows_of_file(subject.map_or(0, |row| history.file_of(row)))
        .filter(|&row| history.row(row).key == key)
        .collect();
    if rows.len() > NEARBY_SHOWN {
        rows.select_nth_unstable_by_key(NEARBY_SHOWN, |&row| {
            (Some(row) != subject, history.row(row).end_ns().abs_diff(time_ns))
        });
        rows.truncate(NEARBY_SHOWN);
    }
    rows.sort_by_key(|&row| history.row(row).start_ns());
    let describe = |row| {
        let attempt = history.row(row);
        let result = match attempt.result() {
            Err(code) => code.name().to_owned(),
            Ok(answer) if matches!(answer.outcome, Outcome::Unspecified | Outcome::Applied) => {
                answer.value.map_or("ok".to_owned(), |value| history.show(value))
            }
            Ok(answer) => answer.outcome.as_str_name().to_owned(),
        };
        let asked = match attempt.op() {
            Op::Inc(amount) => format!("inc {amount:+}"),
            Op::Set(value) => format!("set {}", history.show(value)),
            op => op.method().to_string(),
        };
        let (replica, text) = (history.replica_of(row).to_owned(), format!("{asked} → {result}"));
        Nearby {
            replica,
            text,
            start_ns: attempt.start_ns(),
            end_ns: attempt.end_ns(),
            is_subject: Some(row) == subject,
        }
    };
    story.nearby = rows.into_iter().map(describe).collect();
}
