//! Says how a wrong snapshot or state differs from the replay.

use std::{borrow::Cow, collections::BTreeMap};

use kafkatable_log::Log;
use kafkatable_protocol::{
    Value,
    snapshot::{Entry, LastRequest, View},
    text::{Quoted, counted},
};

use crate::{
    Error, Finding, Findings, Rule,
    case::Case,
    claims::{Claim, Claims},
    finding::Subject,
    model::Model,
    rules::state::Compared,
    token::Token,
    walk::Observer,
};

/// Per rule and replica, this many are explained, while they fit in the memory set aside.
const EXPLAINED_MAX: usize = 20;
const HELD_MAX_BYTES: usize = 256 << 20;
/// How far past its label a snapshot's content is looked for.
const LOOK_AHEAD: i64 = 10_000;

struct Suspect<'a> {
    claim: Claim,
    bytes: Cow<'a, [u8]>,
    /// The offset of its author's last right snapshot or state before it.
    last_right: Option<i64>,
    difference: Option<Difference>,
    /// The offset nearest to its label at which the replay has exactly its content.
    true_offset: Option<i64>,
}

#[derive(Default)]
struct Difference {
    keys: u64,
    clients: u64,
    /// The first that differs: its name, the replay's value and the claimed one as they are shown, and the claimed one itself.
    key: Option<(String, String, String, Token)>,
    negative: Option<(String, i32)>,
    client: Option<(String, Option<i32>, Option<i32>)>,
    /// A client whose counter the author had right before, and has lower now.
    went_back: Option<(String, i32, Option<i32>)>,
    /// A client whose saved answer differs, with the replay's answer and the claimed one.
    answer: Option<(String, LastRequest, Option<LastRequest>)>,
    has_no_clients: bool,
}

pub fn explain(case: &Case<'_>, results: &[Compared], log: &mut dyn Log, findings: &mut Findings) -> Result<(), Error> {
    let mut suspects = BTreeMap::new();
    let mut held_bytes = 0;
    let subjects =
        (0..EXPLAINED_MAX).flat_map(|rank| findings.iter().filter_map(move |(.., group)| group.kept.get(rank)));
    for number in
        subjects.filter_map(|finding| if let Subject::Claim(number, _) = finding.subject { Some(number) } else { None })
    {
        let claim = case.claims.all[number];
        if held_bytes < HELD_MAX_BYTES
            && !suspects.contains_key(&number)
            && let Some(bytes) = Claims::load(&claim, case.evidence, log)?
        {
            held_bytes += bytes.len();
            let last_right = last_right(case.claims, results, case.claims.author(&claim), claim.offset);
            suspects.insert(number, Suspect { claim, bytes, last_right, difference: None, true_offset: None });
        }
    }
    let Some(last) = suspects.values().map(|suspect| suspect.claim.offset).max() else { return Ok(()) };
    let mut comparer = Comparer { suspects: suspects.values_mut().collect(), offset: 0 };
    case.walk(log, None, last + LOOK_AHEAD, &mut comparer)?;

    let mut gone_back = BTreeMap::new();
    for ((replica, rule), group) in &mut findings.groups {
        for finding in &mut group.kept {
            let Subject::Claim(number, _) = finding.subject else { continue };
            let Some((suspect, difference)) =
                suspects.get(&number).and_then(|suspect| Some((suspect, suspect.difference.as_ref()?)))
            else {
                continue;
            };
            let what = case.claims.describe(&suspect.claim, case.evidence);
            if *rule == Rule::NegativeValue {
                describe_negative(finding, &what, difference);
            } else if *rule == Rule::SavedAnswer {
                describe_answer(finding, &what, difference);
            } else {
                describe(finding, &what, suspect, difference);
                if let Some(back) = went_back(finding, &what, suspect, difference) {
                    gone_back.entry(replica.clone()).or_insert(back);
                }
            }
        }
    }
    gone_back.into_iter().for_each(|(replica, finding)| findings.add(Rule::ExactlyOnce, replica.as_deref(), finding));
    Ok(())
}

/// The offset of a replica's last right snapshot or state before `offset`.
pub fn last_right(claims: &Claims, results: &[Compared], replica: &str, offset: i64) -> Option<i64> {
    let before = claims.all.partition_point(|claim| claim.offset < offset);
    let mut earlier = claims.all[..before].iter().zip(results).rev();
    earlier
        .find(|&(claim, &result)| result == Compared::Equal && claims.author(claim) == replica)
        .map(|(claim, _)| claim.offset)
}

struct Comparer<'s, 'a> {
    suspects: Vec<&'s mut Suspect<'a>>,
    /// The offset from which the model's state has held.
    offset: i64,
}

impl Observer for Comparer<'_, '_> {
    fn start(&mut self, _: &Model, offset: i64) {
        self.offset = offset;
    }

    fn reach(&mut self, model: &Model, next: i64) {
        for suspect in &mut self.suspects {
            let label = suspect.claim.offset;
            if suspect.claim.digest == model.digest && (self.offset <= label || suspect.true_offset.is_none()) {
                suspect.true_offset = Some(self.offset);
            }
            if (self.offset..next).contains(&label) {
                suspect.difference =
                    View::parse(&suspect.bytes).ok().map(|view| compare(model, &view, suspect.last_right));
            }
        }
        self.offset = next;
    }
}

fn compare(model: &Model, view: &View<'_>, last_right: Option<i64>) -> Difference {
    let mut claimed = model.clone();
    claimed.load(view);
    let negative = view.entries().find_map(|entry| match entry {
        Ok(Entry::Key(key, Value::Count(value @ ..0))) => Some((key.to_owned(), value)),
        _ => None,
    });
    let mut difference = Difference {
        negative,
        answer: differing_answer(model, &claimed),
        has_no_clients: view.clients == 0,
        ..Difference::default()
    };
    for key in (0..claimed.keys.len() as u32).filter(|&key| model.value(key) != claimed.value(key)) {
        difference.keys += 1;
        let name = claimed.keys.name(key);
        difference
            .key
            .get_or_insert_with(|| (name.to_owned(), model.show(name), claimed.show(name), claimed.value(key)));
    }
    for client in 0..claimed.clients.len() as u32 {
        let (right, observed) = (model.last(client), claimed.last(client).map(|last| last.counter));
        let name = || claimed.clients.name(client).to_owned();
        if right.map(|last| last.counter) != observed {
            difference.clients += 1;
            difference.client.get_or_insert_with(|| (name(), right.map(|last| last.counter), observed));
        }
        if let Some(right) = right.filter(|right| Some(right.offset) <= last_right && observed < Some(right.counter)) {
            difference.went_back.get_or_insert_with(|| (name(), right.counter, observed));
        }
    }
    difference
}

/// A wrong answer if there is one. Otherwise the newest that is lacking, since old ones may rightly be lost.
fn differing_answer(model: &Model, claimed: &Model) -> Option<(String, LastRequest, Option<LastRequest>)> {
    let claimed_for = |client| claimed.last(claimed.clients.find(client)?)?.saved;
    let pairs = model.saved_answers().map(|(client, right)| (client, right, claimed_for(client)));
    let (client, right, observed) = pairs
        .filter(|&(_, right, observed)| {
            observed.is_none_or(|it| (it.fingerprint, it.answer) != (right.fingerprint, right.answer))
        })
        .max_by_key(|(_, right, observed)| (observed.is_some(), right.answer.offset))?;
    Some((client.to_owned(), right, observed))
}

fn counter_text(counter: Option<i32>) -> String {
    counter.map_or_else(|| "none".to_owned(), |counter| counter.to_string())
}

fn describe(finding: &mut Finding, what: &str, suspect: &Suspect<'_>, difference: &Difference) {
    let subject = match (&difference.key, &difference.client) {
        (Some((key, expected, observed, value)), _) => {
            (finding.key, finding.value) =
                (Some(key.clone()), Some(*value).filter(|_| difference.keys + difference.clients == 1));
            (finding.expected, finding.observed) = (expected.clone(), observed.clone());
            format!("key {}", Quoted(key))
        }
        (None, Some((client, expected, observed))) => {
            (finding.client, finding.counter) = (Some(client.clone()), *expected);
            (finding.expected, finding.observed) = (counter_text(*expected), counter_text(*observed));
            format!("the counter of client {}", Quoted(client))
        }
        (None, None) => return finding.message = format!("{what} lists a key or a client twice"),
    };
    let (keys, clients) = (counted(difference.keys, "key"), counted(difference.clients, "client"));
    finding.message = format!(
        "{what} has {} for {subject}; the replay gives {} ({keys} and {clients} differ)",
        finding.observed, finding.expected
    );
    finding.cause = match suspect.true_offset {
        Some(offset) if offset >= 0 => {
            Some(format!("it is mislabelled: its content is exactly the state at offset {offset}"))
        }
        _ if difference.has_no_clients && difference.keys == 0 => {
            Some("it left out the clients' counters: without them, its content is exactly the replay's".to_owned())
        }
        _ => None,
    };
}

fn describe_answer(finding: &mut Finding, what: &str, difference: &Difference) {
    let Some((client, right, observed)) = &difference.answer else { return };
    let show = |last: &LastRequest| {
        let value = last.answer.value.map(|value| format!(" with {value}")).unwrap_or_default();
        let request = if last.fingerprint == right.fingerprint { "" } else { " for another request" };
        format!("{}{value} at offset {}{request}", last.answer.outcome().as_str_name(), last.answer.offset())
    };
    (finding.expected, finding.observed) = (show(right), observed.as_ref().map_or("nothing".to_owned(), show));
    finding.message = format!(
        "{what} saves {} as the last answer to client {}; the replay gives {}",
        finding.observed,
        Quoted(client),
        finding.expected
    );
    finding.client = Some(client.clone());
}

fn describe_negative(finding: &mut Finding, what: &str, difference: &Difference) {
    if let Some((key, value)) = &difference.negative {
        (finding.key, finding.observed) = (Some(key.clone()), value.to_string());
        finding.message = format!("{what} has {value} for key {}", Quoted(key));
    }
}

fn went_back(finding: &Finding, what: &str, suspect: &Suspect<'_>, difference: &Difference) -> Option<Finding> {
    // A right state under a wrong label shows nothing about counters.
    let (client, before, now) = difference.went_back.clone().filter(|_| suspect.true_offset.is_none())?;
    let message = format!(
        "in {what}, the counter of client {} has gone back from {before} to {}",
        Quoted(&client),
        counter_text(now)
    );
    let finding = Finding {
        offset: finding.offset,
        client: Some(client),
        counter: Some(before),
        message,
        subject: finding.subject,
        ..Finding::default()
    };
    Some(finding.showing(before, counter_text(now)))
}
