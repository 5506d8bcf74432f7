//! Chooses the state that a replica starts from, or says why there is none that it can vouch for.
//!
//! In order of preference: our own newest snapshot; the initial snapshot and offset 0; another implementation's
//! newest plausible snapshot, which only a replay could prove right.

use std::{num::NonZeroU32, ops::Range};

use kafkatable::{
    Value,
    snapshot::{Anchor, Entry, Header, View},
    text::Quoted,
};
use kafkatable_log::{
    Log, Topic,
    snapshots::{Backwards, Found},
};

use crate::{Error, StartFrom, table::Table};

/// A snapshot may be published late, so the newest need not be the last. The search goes this far back, and further
/// for each record that it would otherwise have to replay.
const SEARCH_BYTES: i64 = 1 << 20;
const SEARCH_BYTES_PER_RECORD: i64 = 16;
/// What reading a record costs, in bytes, however small it is.
const RECORD_COST_BYTES: i64 = 500;
const WARNINGS_MAX: usize = 5;

pub struct Start {
    pub table: Table,
    pub ordering_offset: i64,
    /// Where the operations topic ended, after the snapshot was written.
    pub log_end: i64,
}

/// `every` is the X that another implementation's snapshot must fit.
pub fn find_start(log: &mut dyn Log, from: StartFrom, every: NonZeroU32) -> Result<Start, Error> {
    match search(log, from, every) {
        // A trim may have taken the snapshots that were seen, and kept newer ones.
        Err(Error::Gap { .. }) => search(log, from, every),
        result => result,
    }
}

fn search(log: &mut dyn Log, from: StartFrom, every: NonZeroU32) -> Result<Start, Error> {
    let walks = [Backwards::new(log, Topic::Parts)?, Backwards::new(log, Topic::Snapshot)?];
    let span = log.span(Topic::Operations)?;
    let mut best = Best { from, every: every.get().into(), span: span.clone(), ..Best::default() };
    for mut walk in walks {
        let mut searched_bytes = 0;
        while !walk.is_done() && !best.is_settled(searched_bytes) {
            let partial = walk.step(log, &mut |found| searched_bytes += best.consider(found))?;
            partial
                .iter()
                .for_each(|place| best.warn(format_args!("passing over the snapshot at {place}: it is not whole")));
        }
    }
    let (chosen, kind) = (best.choose(log)?, log.topics().kind());
    let loaded = chosen.as_ref().map(|snapshot| {
        let view = View::parse(&snapshot.bytes).expect("parsed when it was found");
        Table::load(kind, &view).map_err(|_| Error::NoSuchSnapshot(snapshot.header.offset))
    });
    let ordering_offset =
        chosen.filter(|snapshot| snapshot.header.offset >= 0).map_or(-1, |snapshot| snapshot.header.ordering_offset);
    Ok(Start { table: loaded.transpose()?.unwrap_or_else(|| Table::new(kind)), ordering_offset, log_end: span.end })
}

struct Candidate {
    header: Header,
    bytes: Vec<u8>,
}

/// The best snapshots of each kind seen so far.
#[derive(Default)]
struct Best {
    from: StartFrom,
    every: i64,
    span: Range<i64>,
    own: Option<Candidate>,
    foreign: Option<Candidate>,
    initial: Option<Candidate>,
    /// Another implementation's snapshot of an offset that the log does not reach.
    beyond_end: Option<Header>,
    warnings: usize,
}

fn rank(header: &Header) -> (i64, bool) {
    (header.offset, header.seal.is_some_and(|seal| !seal.abridged))
}

fn describe(header: &Header) -> String {
    format!("the snapshot of offset {} by {}", header.offset, Quoted(&header.replica))
}

/// Whether all its entries parse and no value is negative.
fn is_sound(view: &View<'_>) -> bool {
    view.entries().all(|entry| !matches!(entry, Err(_) | Ok(Entry::Key(_, Value::Count(..0)))))
}

impl Best {
    fn warn(&mut self, message: std::fmt::Arguments<'_>) {
        self.warnings += 1;
        if self.warnings <= WARNINGS_MAX {
            tracing::warn!("{message}");
        }
    }

    /// Returns how much searching it counts for.
    fn consider(&mut self, found: Found<'_>) -> i64 {
        let view = match found.view {
            Ok(view) => view,
            Err(flaw) => {
                self.warn(format_args!("passing over the damaged snapshot at {}: {flaw}", found.place));
                return 0;
            }
        };
        let header = &view.header;
        let is_asked_for = self.from == StartFrom::Snapshot(header.offset);
        let is_on_turn = header.ordering_offset.checked_mul(self.every) == Some(header.offset);
        let slot = match header.seal {
            _ if header.offset < 0 => Some(&mut self.initial),
            _ if self.from != StartFrom::Newest && !is_asked_for => None,
            Some(_) => Some(&mut self.own),
            None if is_asked_for || (header.offset < self.span.end && is_on_turn) => Some(&mut self.foreign),
            None => {
                // One Java replica labels a snapshot with the next offset to read, which may be the log's end.
                if header.offset > self.span.end || (header.offset == self.span.end && is_on_turn) {
                    self.beyond_end = Some(header.clone());
                }
                None
            }
        };
        if let Some(slot) = slot
            && slot.as_ref().is_none_or(|held| rank(&held.header) < rank(header))
            && (header.seal.is_some() || is_sound(&view))
        {
            *slot = Some(Candidate { header: header.clone(), bytes: found.bytes.to_vec() });
        }
        RECORD_COST_BYTES + found.bytes.len() as i64
    }

    fn reaches(&self, snapshot: &Candidate) -> bool {
        snapshot.header.offset >= self.span.start - 1
    }

    fn is_settled(&self, searched_bytes: i64) -> bool {
        self.own.as_ref().filter(|own| self.reaches(own)).is_some_and(|own| {
            let to_replay = (self.span.end - own.header.offset).max(0);
            searched_bytes >= SEARCH_BYTES + SEARCH_BYTES_PER_RECORD * to_replay
        })
    }

    /// `None` is the empty table at offset 0.
    fn choose(mut self, log: &mut dyn Log) -> Result<Option<Candidate>, Error> {
        let (topic, label) = (log.topics().name(Topic::Operations).to_owned(), log.topics().shard().label());
        let headers = self.own.iter().chain(&self.foreign).map(|snapshot| &snapshot.header).chain(&self.beyond_end);
        if let Some(header) = headers.clone().find(|header| header.offset >= self.span.end) {
            let missing = self.span.end..header.offset.saturating_add(1);
            return Err(Error::Truncated { topic, missing, witness: describe(header) });
        }
        let covered = headers.map(|header| header.offset).max();
        if let (StartFrom::Snapshot(offset), None) = (self.from, covered) {
            return Err(Error::NoSuchSnapshot(offset));
        }
        if let Some(own) = self.own.take().filter(|own| self.reaches(own)) {
            let anchor = own.header.seal.and_then(|seal| seal.anchor).filter(|anchor| anchor.offset >= self.span.start);
            if let Some(anchor) = anchor
                && !holds(log, anchor)?
            {
                return Err(Error::OtherLog { topic, offset: anchor.offset, witness: describe(&own.header) });
            }
            tracing::info!("{label}starting from {}", describe(&own.header));
            return Ok(Some(own));
        }
        if self.span.start == 0 && !matches!(self.from, StartFrom::Snapshot(_)) {
            tracing::info!("{label}starting from offset 0");
            return Ok(self.initial);
        }
        if let Some(foreign) = self.foreign.take().filter(|foreign| self.reaches(foreign)) {
            tracing::warn!(
                "{label}starting from {}, which is trusted: another implementation wrote it",
                describe(&foreign.header)
            );
            return Ok(Some(foreign));
        }
        Err(Error::Gap { topic, missing: covered.map_or(0, |offset| offset + 1)..self.span.start })
    }
}

/// Whether the log has this very record. One that was trimmed a moment ago cannot speak against it.
fn holds(log: &mut dyn Log, anchor: Anchor) -> Result<bool, Error> {
    let mut holds = false;
    log.read(Topic::Operations, anchor.offset..anchor.offset + 1, &mut |entry| {
        holds = match entry {
            kafkatable_log::Entry::Record(record) => Anchor::of(record.offset, record.bytes()) == anchor,
            kafkatable_log::Entry::Missing(_) => true,
        };
    })?;
    Ok(holds)
}
