//! Finds the likely cause of a replica's divergence: it replays the log with each known `mistake`, and names one only
//! if that replay gives what the replica showed.
//!
//! What must be reproduced is the replica's first wrong value, and the whole of its next snapshot or state if that is
//! wrong too. A single value is easily hit by chance, so on its own it counts only if just one mistake gives it.

use foldhash::HashMap;
use kafkatable_log::{Log, Record};
use kafkatable_protocol::Request;

use super::{
    blame::{diverged, first_divergence},
    difference::last_right,
    mistake::Mistake,
};
use crate::{
    Error, Finding, Findings, Rule,
    case::Case,
    digest::Digest,
    finding::Subject,
    model::{Effect, Model},
    rules::state::Compared,
    token::Token,
    walk::Observer,
};

/// Each replica costs a replay.
const REPLICAS_MAX: usize = 8;
/// How many of the snapshots before a finding are tried as the one that was loaded.
const SNAPSHOTS_TRIED: usize = 32;
/// How far before and after a finding the mistakes are replayed.
const REACH_OFFSETS: i64 = 1_000_000;

/// What a replica showed at an offset.
#[derive(Clone, Copy)]
enum Shown<'a> {
    Value(&'a str, Token),
    State(Digest),
}

pub fn find(case: &Case<'_>, results: &[Compared], log: &mut dyn Log, findings: &mut Findings) -> Result<(), Error> {
    for replica in diverged(findings).iter().take(REPLICAS_MAX) {
        let Some(first) = first_divergence(findings, replica, -1).filter(|it| it.cause.is_none()).cloned() else {
            continue;
        };
        let Some((mistake, from)) = reproduce(case, results, log, replica, &first)? else { continue };
        let cause = Some(mistake.describe(from));
        let own = findings.groups.iter_mut().filter(|((blamed, _), _)| blamed.as_ref() == Some(replica));
        for finding in own.flat_map(|(_, group)| &mut group.kept).filter(|finding| finding.subject == first.subject) {
            finding.cause.clone_from(&cause);
        }
        if mistake.breaks_exactly_once() {
            findings.add(Rule::ExactlyOnce, Some(replica), Finding { cause, ..first });
        }
    }
    findings.tidy();
    Ok(())
}

/// The mistake that leads to `first`, and the offset from which it was replayed.
fn reproduce(
    case: &Case<'_>,
    results: &[Compared],
    log: &mut dyn Log,
    replica: &str,
    first: &Finding,
) -> Result<Option<(Mistake, i64)>, Error> {
    let (claims, shown) = (case.claims, shown_by(case, results, replica, first));
    let (Some(&(offset, _)), Some(&(end, last))) = (shown.first(), shown.last()) else { return Ok(None) };
    let earliest = offset.saturating_sub(REACH_OFFSETS);
    let right_at = last_right(claims, results, replica, offset).unwrap_or(-1).max(earliest);
    let loadable = claims.all.iter().zip(results).filter(|&(claim, &result)| {
        claim.place().is_some() && result != Compared::Different && (earliest..=offset).contains(&claim.offset)
    });
    let loadings = loadable.rev().take(SNAPSHOTS_TRIED).flat_map(|(it, _)| Mistake::IN_LOADING.map(|m| (m, it.offset)));
    let attempts = Mistake::IN_APPLYING.map(|mistake| (mistake, right_at)).into_iter().chain(loadings);
    let mut replays = Replays { all: attempts.map(Replay::new).collect(), unreached: &shown };
    case.walk(log, None, end.saturating_add(1), &mut replays)?;

    let Some(best) = replays.all.first().filter(|_| replays.unreached.is_empty()) else { return Ok(None) };
    let is_sure = matches!(last, Shown::State(_)) || replays.all.iter().all(|other| other.mistake == best.mistake);
    Ok(is_sure.then_some((best.mistake, best.from)))
}

/// By offset. Empty if the finding is neither a wrong value nor a wrong state.
fn shown_by<'a>(case: &Case<'_>, results: &[Compared], replica: &str, first: &'a Finding) -> Vec<(i64, Shown<'a>)> {
    match (first.offset, first.subject, first.key.as_deref().zip(first.value)) {
        (Some(offset), Subject::Claim(_, digest), _) => vec![(offset, Shown::State(digest))],
        (Some(offset), _, Some((key, value))) => {
            let within = offset..offset.saturating_add(REACH_OFFSETS);
            let mut claims = case.claims.all.iter().zip(results);
            let next = claims.find(|(claim, _)| within.contains(&claim.offset) && case.claims.author(claim) == replica);
            let wrong = next.filter(|&(_, &result)| result == Compared::Different);
            let state = wrong.map(|(claim, _)| (claim.offset, Shown::State(claim.digest)));
            [(offset, Shown::Value(key, value))].into_iter().chain(state).collect()
        }
        _ => Vec::new(),
    }
}

/// A replay with one mistake. It runs beside the right replay, and holds only what differs from that.
struct Replay {
    mistake: Mistake,
    /// Up to this offset it equals the right replay.
    from: i64,
    /// Of its whole state. `None` until it has begun.
    digest: Option<Digest>,
    /// By the hash of the key, and by the number of the client.
    values: HashMap<u64, Token>,
    counters: HashMap<u32, Option<i32>>,
}

impl Replay {
    fn new((mistake, from): (Mistake, i64)) -> Self {
        Self { mistake, from, digest: None, values: HashMap::default(), counters: HashMap::default() }
    }

    fn begin(&mut self, model: &Model) {
        let mut digest = model.digest;
        if self.mistake == Mistake::LoadsNoCounters {
            self.counters = (0..model.clients.len() as u32).map(|client| (client, None)).collect();
            digest = Digest::default();
            for (key, name) in (0..).zip(model.keys.iter()) {
                digest.change_value(model.keys.hash(name), Token::NONE, model.value(key));
            }
        }
        self.digest = Some(digest);
    }

    /// `model` has applied the request already.
    fn apply(&mut self, model: &Model, offset: i64, request: Request<'_>, effect: Effect) {
        let Some(digest) = &mut self.digest else { return };
        let key = model.keys.hash(request.key);
        let value = self.values.remove(&key).unwrap_or(effect.before);
        let counter = self.counters.remove(&effect.client).unwrap_or(effect.counter_before);
        let (new_value, new_counter) = match self.mistake {
            Mistake::ResumesLate if offset == self.from + 1 => (value, counter),
            mistake => mistake.apply((effect.op, request.counter), (value, counter)),
        };
        digest.change_value(key, value, new_value);
        if let Some(new_counter) = new_counter {
            digest.change_counter(model.clients.hash(request.client), counter, new_counter);
        }
        if new_value != effect.value {
            self.values.insert(key, new_value);
        }
        if new_counter != model.last(effect.client).map(|last| last.counter) {
            self.counters.insert(effect.client, new_counter);
        }
    }

    fn gives(&self, model: &Model, shown: Shown<'_>) -> bool {
        match shown {
            Shown::Value(key, value) => self.values.get(&model.keys.hash(key)) == Some(&value),
            Shown::State(digest) => self.digest == Some(digest),
        }
    }
}

struct Replays<'a> {
    /// Those that have given all that was shown so far.
    all: Vec<Replay>,
    unreached: &'a [(i64, Shown<'a>)],
}

impl Observer for Replays<'_> {
    /// No replay gets across records that are missing.
    fn start(&mut self, _: &Model, offset: i64) {
        let is_skipped = |replay: &Replay| replay.from < offset && Mistake::IN_LOADING.contains(&replay.mistake);
        self.all.retain(|replay| replay.digest.is_none() && !is_skipped(replay));
    }

    fn reach(&mut self, model: &Model, next: i64) {
        self.all.iter_mut().filter(|it| it.digest.is_none() && it.from < next).for_each(|replay| replay.begin(model));
        while let Some((&(_, shown), later)) = self.unreached.split_first().filter(|((offset, _), _)| *offset < next) {
            self.all.retain(|replay| replay.gives(model, shown));
            self.unreached = later;
        }
    }

    fn record(&mut self, model: &Model, record: Record<'_>, applied: Option<(Request<'_>, Effect)>) {
        let Some((request, effect)) = applied else { return };
        self.all.iter_mut().for_each(|replay| replay.apply(model, record.offset, request, effect));
    }
}
