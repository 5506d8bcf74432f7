//! Chooses the state that a replica starts from, or says why there is none that it can vouch for.
//!
//! In order of preference: our own newest snapshot; the initial snapshot and offset 0; another implementation's
//! newest snapshot, which only a replay could prove right. `kafkatable_log::trust` says which snapshots count.

use std::{num::NonZeroU32, ops::Range};

use kafkatable_log::{
    Log, Topic, Topics,
    snapshots::{Backwards, Found, Place},
    trust::{self, Label, Trust},
};
use kafkatable_protocol::{
    snapshot::{Header, Stretch, View},
    text::Quoted,
};

use crate::{Error, StartFrom, Table};

/// A snapshot may be published late, so the newest need not be the last. The search goes this far back, and further
/// for each record that it would otherwise have to replay.
const SEARCH_BYTES: i64 = 1 << 20;
const SEARCH_BYTES_PER_RECORD: i64 = 16;
/// What reading a record costs, in bytes, however small it is.
const RECORD_COST_BYTES: i64 = 500;
const WARNINGS_MAX: usize = 5;

/// The state that a replica starts from.
pub struct Recovered {
    pub table: Table,
    /// Of the snapshot that it came from.
    pub place: Option<Place>,
    pub ordering_offset: i64,
    /// The offsets that the operations topic covered, after the snapshot was written.
    pub span: Range<i64>,
}

/// `every` is the table's X, if that is known.
pub fn recover(log: &mut dyn Log, from: StartFrom, every: Option<NonZeroU32>) -> Result<Recovered, Error> {
    match search(log, from, every) {
        // A trim may have taken the snapshots that were seen, and kept newer ones.
        Err(Error::Gap { .. }) => search(log, from, every),
        result => result,
    }
}

fn search(log: &mut dyn Log, from: StartFrom, every: Option<NonZeroU32>) -> Result<Recovered, Error> {
    let walks = [Backwards::new(log, Topic::Parts)?, Backwards::new(log, Topic::Snapshot)?];
    let span = log.span(Topic::Operations)?;
    let (topics, mut best) = (log.topics().clone(), Best { from, every, span: span.clone(), ..Best::default() });
    for mut walk in walks {
        let mut searched_bytes = 0;
        while !walk.is_done() && !best.is_settled(searched_bytes) {
            let partial = walk.step(log, &mut |found| searched_bytes += best.consider(found, &topics))?;
            partial
                .iter()
                .for_each(|place| best.warn(format_args!("passing over the snapshot at {place}: it is not whole")));
        }
    }
    let (chosen, kind) = (best.choose(log)?, log.topics().kind());
    let load = |snapshot: &Candidate| {
        let view = View::parse(&snapshot.bytes).expect("parsed when it was found");
        Table::load(kind, &view).map_err(|_| Error::NoSuchSnapshot(snapshot.label.offset))
    };
    let table = chosen.as_ref().map_or_else(|| Ok(Table::new(kind)), load)?;
    let label = chosen.map(|snapshot| snapshot.label);
    let ordering_offset = label.filter(|label| label.offset >= 0).map_or(-1, |label| label.ordering_offset);
    Ok(Recovered { table, place: label.map(|label| label.place), ordering_offset, span })
}

struct Candidate {
    label: Label,
    header: Header,
    stretches: Vec<Stretch>,
    bytes: Vec<u8>,
}

/// The best snapshots of each kind seen so far.
#[derive(Default)]
struct Best {
    from: StartFrom,
    every: Option<NonZeroU32>,
    span: Range<i64>,
    own: Option<Candidate>,
    foreign: Option<Candidate>,
    initial: Option<Candidate>,
    /// A snapshot of an offset that the log does not reach.
    beyond_end: Option<Header>,
    warnings: usize,
}

/// A restore's snapshot states no X. Any other of offset 0 beside it is of the table that was there before.
fn rank(header: &Header) -> (i64, Option<(bool, bool)>) {
    (header.offset, header.seal.map(|seal| (seal.every == 0, !seal.abridged)))
}

fn describe(header: &Header) -> String {
    format!("the snapshot of offset {} by {}", header.offset, Quoted(&header.replica))
}

impl Best {
    fn warn(&mut self, message: std::fmt::Arguments<'_>) {
        self.warnings += 1;
        if self.warnings <= WARNINGS_MAX {
            tracing::warn!("{message}");
        }
    }

    /// Returns how much searching it counts for.
    fn consider(&mut self, found: Found<'_>, topics: &Topics) -> i64 {
        let view = match found.view {
            Ok(view) => view,
            Err(flaw) => {
                self.warn(format_args!("passing over the damaged snapshot at {}: {flaw}", found.place));
                return 0;
            }
        };
        let (header, label) = (&view.header, Label::of(&view, found.place));
        let is_asked_for = self.from == StartFrom::Snapshot(label.offset);
        let slot = match label.trust(self.every) {
            Trust::Initial => Some(&mut self.initial),
            _ if self.from != StartFrom::Newest && !is_asked_for => None,
            _ if label.lies_beyond(self.span.end, self.every) => {
                self.beyond_end = Some(header.clone());
                None
            }
            Trust::Own => Some(&mut self.own),
            Trust::Foreign => Some(&mut self.foreign),
            Trust::Untrusted => Some(&mut self.foreign).filter(|_| is_asked_for),
        };
        if let Some(slot) = slot
            && slot.as_ref().is_none_or(|held| rank(&held.header) < rank(header))
            && trust::is_sound(&view, topics)
        {
            *slot = Some(Candidate {
                label,
                header: header.clone(),
                stretches: view.stretches.clone(),
                bytes: found.bytes.to_vec(),
            });
        }
        RECORD_COST_BYTES + found.bytes.len() as i64
    }

    fn reaches(&self, snapshot: &Candidate) -> bool {
        snapshot.label.reaches(self.span.start)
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
            if !trust::fits_log(log, &self.span, &own.header, &own.stretches)? {
                return Err(Error::OtherLog { topic, offset: own.label.offset, witness: describe(&own.header) });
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
