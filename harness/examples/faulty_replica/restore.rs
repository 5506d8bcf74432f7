//! What a starting replica takes from the snapshot and ordering topics.

use std::collections::BTreeSet;

use anyhow::Result;
use kafkatable::wire::{Snapshot, SnapshotOrdering};
use kafkatable_log::{Log, Topic};
use prost::Message;

use crate::{
    bug::Bug,
    config::Config,
    state::{State, Value},
};

/// Missing the newest snapshot only makes the replay longer.
const RECORDS_SEARCHED: i64 = 32;

/// A snapshot without its maps, which would take most of the start-up to decode for every candidate.
#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    author: String,
    #[prost(int64, tag = "3")]
    offset: i64,
    #[prost(int64, tag = "5")]
    entry: i64,
}

struct Candidate {
    offset: i64,
    bytes: Vec<u8>,
}

impl Candidate {
    fn load(&self) -> Option<State> {
        let snapshot = Snapshot::decode(&*self.bytes).ok()?;
        if snapshot.table.values().any(|&count| count < 0) {
            return None;
        }
        let counts = snapshot.table.into_iter().map(|(key, count)| (key, Value::Count(count)));
        let texts = snapshot.strings.into_iter().map(|(key, text)| (key, Value::Text(text.into())));
        Some(State { table: counts.chain(texts).collect(), counters: snapshot.client_counters, offset: self.offset })
    }
}

pub fn starting_state(log: &mut dyn Log, config: &Config) -> Result<State> {
    if config.bug == Some(Bug::RestartsEmpty) {
        return Ok(State::empty_at(log.span(Topic::Operations)?.end - 1));
    }
    let candidates = candidates(log, config.snapshot_every)?;
    let mut by_offset: Vec<_> = candidates.iter().collect();
    by_offset.sort_by_key(|candidate| candidate.offset);
    let mut state = by_offset.into_iter().rev().find_map(Candidate::load).unwrap_or_else(|| State::empty_at(-1));
    if config.bug == Some(Bug::LoadsNoCounters) {
        state.counters.clear();
    }
    if config.bug == Some(Bug::MergesOlderSnapshot) {
        let late = candidates.windows(2).filter(|pair| pair[1].offset < pair[0].offset);
        for older in late.filter_map(|pair| pair[1].load()) {
            state.table.extend(older.table);
            state.counters.extend(older.counters);
        }
    }
    Ok(state)
}

/// The last few snapshots that lie on a turn within the log, in the order in which they were written.
fn candidates(log: &mut dyn Log, every: i64) -> Result<Vec<Candidate>> {
    let span = log.span(Topic::Snapshot)?;
    let offsets = 0..log.span(Topic::Operations)?.end;
    let mut candidates = Vec::new();
    log.read_records(Topic::Snapshot, span.start.max(span.end - RECORDS_SEARCHED)..span.end, &mut |record| {
        let Ok(Label { author, offset, entry }) = Label::decode(record.bytes()) else { return };
        // An empty record would otherwise pass as an empty table at offset 0.
        if !author.is_empty() && offsets.contains(&offset) && entry.checked_mul(every) == Some(offset) {
            candidates.push(Candidate { offset, bytes: record.bytes().to_vec() });
        }
    })?;
    Ok(candidates)
}

/// The entries with this replica's name that turns after the replay can use. With one, a restart adds no other.
pub fn own_entries(log: &mut dyn Log, config: &Config, replay_end: i64) -> Result<BTreeSet<i64>> {
    let span = log.span(Topic::Ordering)?;
    let mut own = BTreeSet::new();
    log.read_records(Topic::Ordering, span.start.max(replay_end / config.snapshot_every)..span.end, &mut |record| {
        if SnapshotOrdering::decode(record.bytes()).is_ok_and(|entry| entry.replica_id == config.name) {
            own.insert(record.offset);
        }
    })?;
    Ok(own)
}
