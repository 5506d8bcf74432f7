//! Finds the snapshots in a log's two snapshot topics, whether they came whole or in parts.

use std::{fmt, ops::Range};

use kafkatable_protocol::snapshot::{Assembled, Assembler, Flaw, View};

use crate::{Error, Log, Topic};

/// Where a snapshot's records lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub topic: Topic,
    pub first: i64,
    pub last: i64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let topic = if self.topic == Topic::Parts { "parts" } else { "snapshot" };
        write!(f, "record {} of the {topic} topic", self.first)
    }
}

pub struct Found<'a> {
    pub place: Place,
    pub bytes: &'a [u8],
    pub view: Result<View<'a>, Flaw>,
}

/// Visits each snapshot that lies wholly within `offsets` of `topic`, and each record that is damaged. Returns where
/// the snapshots begin whose last part did not come.
pub fn scan(
    log: &mut dyn Log,
    topic: Topic,
    offsets: Range<i64>,
    visit: &mut dyn FnMut(Found<'_>),
) -> Result<Vec<Place>, Error> {
    let mut assembler = Assembler::default();
    log.read_records(topic, offsets, &mut |record| {
        let place = |first| Place { topic, first, last: record.offset };
        if topic == Topic::Snapshot {
            return visit(Found {
                place: place(record.offset),
                bytes: record.bytes(),
                view: View::parse(record.bytes()),
            });
        }
        match assembler.push(record.offset, record.bytes()) {
            Assembled::Whole { first, bytes } => {
                visit(Found { place: place(first), bytes: &bytes, view: View::parse(&bytes) })
            }
            Assembled::Damaged => visit(Found { place: place(record.offset), bytes: &[], view: Err(Flaw::Checksum) }),
            Assembled::Partial => {}
        }
    })?;
    Ok(assembler.unfinished().map(|first| Place { topic, first, last: first }).collect())
}

/// The encoded snapshot at a place that [`scan`] gave. `None` if it has been trimmed since.
pub fn load(log: &mut dyn Log, place: Place) -> Result<Option<Vec<u8>>, Error> {
    let mut bytes = None;
    scan(log, place.topic, place.first..place.last + 1, &mut |found| {
        if found.place == place {
            bytes = Some(found.bytes.to_vec());
        }
    })?;
    Ok(bytes)
}

/// Walks a snapshot topic from its end, in windows that grow, so that the newest are found without reading it all.
pub struct Backwards {
    topic: Topic,
    start: i64,
    /// Every snapshot that begins at or after this offset has been visited.
    covered: i64,
    end: i64,
    window: i64,
}

impl Backwards {
    pub fn new(log: &mut dyn Log, topic: Topic) -> Result<Self, Error> {
        let span = log.span(topic)?;
        Ok(Self { topic, start: span.start, covered: span.end, end: span.end, window: 8 })
    }

    pub fn is_done(&self) -> bool {
        self.covered <= self.start
    }

    /// The offset from which on the topic has been visited.
    pub fn covered(&self) -> i64 {
        self.covered
    }

    /// Visits window after window, until `visit` has returned true, the topic has been visited from `floor` on, or
    /// `windows_max` have been read. It always finishes a window, because the newest snapshot in it comes last.
    pub fn search(
        &mut self,
        log: &mut dyn Log,
        floor: i64,
        windows_max: usize,
        visit: &mut dyn FnMut(Found<'_>) -> bool,
    ) -> Result<(), Error> {
        let mut is_satisfied = false;
        for _ in 0..windows_max {
            if is_satisfied || self.is_done() || self.covered <= floor {
                break;
            }
            self.step(log, &mut |found| is_satisfied |= visit(found))?;
        }
        Ok(())
    }

    /// Visits the snapshots that begin in the next window. Returns those of them that are not whole.
    pub fn step(&mut self, log: &mut dyn Log, visit: &mut dyn FnMut(Found<'_>)) -> Result<Vec<Place>, Error> {
        let (from, before) = (self.start.max(self.covered - self.window), self.covered);
        // Parts that begin in this window may end anywhere after it.
        let to = if self.topic == Topic::Parts { self.end } else { before };
        let mut partial = scan(log, self.topic, from..to, &mut |found| {
            if found.place.first < before {
                visit(found);
            }
        })?;
        partial.retain(|place| place.first < before);
        (self.covered, self.window) = (from, self.window.saturating_mul(3));
        Ok(partial)
    }
}
