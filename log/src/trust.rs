//! Which snapshots a replay may start from. Replicas, the checker, `trim`, `restore` and `export` all ask here.
//!
//! Only a replay from offset 0 proves a snapshot right. Where there can be none, a snapshot of ours is preferred to
//! any of another implementation, because it has a checksum and is tied to its log.

use std::{num::NonZeroU32, ops::Range};

use kafkatable_protocol::{
    Kind, Value,
    snapshot::{Anchor, Entry, EveryVotes, Header, Stretch, View},
};

use crate::{
    Error, Log, Topic, Topics,
    snapshots::{self, Place},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    /// It is the state before offset 0.
    Initial,
    /// kafkatable wrote it.
    Own,
    /// Another implementation wrote it, and it lies on a turn.
    Foreign,
    Untrusted,
}

/// What a snapshot says of itself, and where it lies.
#[derive(Clone, Copy, Debug)]
pub struct Label {
    pub place: Place,
    pub offset: i64,
    pub ordering_offset: i64,
    /// The author's X, on a snapshot that kafkatable wrote.
    pub sealed_every: Option<i64>,
}

impl Label {
    pub fn of(view: &View<'_>, place: Place) -> Self {
        let header = &view.header;
        let sealed_every = header.seal.map(|seal| seal.every);
        Self { place, offset: header.offset, ordering_offset: header.ordering_offset, sealed_every }
    }

    /// `every` is the table's X, if that is known. A snapshot that is trusted by its label must still be
    /// [sound](is_sound) and [fit the log](fits_log).
    pub fn trust(&self, every: Option<NonZeroU32>) -> Trust {
        // Offset 0 is a turn for any X.
        let every = every.unwrap_or(NonZeroU32::MAX).get().into();
        match self.offset {
            // No turn has a negative offset, so such a snapshot can only be the one that the table was made with.
            ..0 if (self.place.topic, self.place.first) == (Topic::Snapshot, 0) => Trust::Initial,
            ..0 => Trust::Untrusted,
            _ if self.sealed_every.is_some() => Trust::Own,
            offset if self.ordering_offset.checked_mul(every) == Some(offset) => Trust::Foreign,
            _ => Trust::Untrusted,
        }
    }

    /// Whether the records that follow it are all there, in a log that starts at `first_available`.
    pub fn reaches(&self, first_available: i64) -> bool {
        self.offset >= first_available - 1
    }

    /// Whether it shows that the operations topic once went past `end`.
    pub fn lies_beyond(&self, end: i64, every: Option<NonZeroU32>) -> bool {
        // One Java replica labels a snapshot with the next offset to read, which may be the log's end.
        self.offset > end || (self.offset == end && self.trust(every) != Trust::Untrusted)
    }
}

/// The X that most of these snapshots state or imply.
pub fn infer_every(labels: impl IntoIterator<Item = Label>) -> Option<NonZeroU32> {
    let mut votes = EveryVotes::default();
    labels.into_iter().for_each(|label| votes.add(label.offset, label.ordering_offset, label.sealed_every));
    votes.winner()
}

/// The labels of all snapshots that are intact.
pub fn read_labels(log: &mut dyn Log) -> Result<Vec<Label>, Error> {
    let mut labels = Vec::new();
    for topic in [Topic::Snapshot, Topic::Parts] {
        let span = log.span(topic)?;
        snapshots::scan(log, topic, span, &mut |found| {
            labels.extend(found.view.ok().map(|view| Label::of(&view, found.place)));
        })?;
    }
    Ok(labels)
}

/// Whether the shard could have this state at all. A snapshot of ours has its checksum for that.
pub fn is_sound(view: &View<'_>, topics: &Topics) -> bool {
    let is_possible = |entry| match (entry, topics.kind()) {
        (Ok(Entry::Key(key, Value::Count(0..))), Kind::Counters)
        | (Ok(Entry::Key(key, Value::Text(_))), Kind::Strings) => topics.shard().holds(key),
        (Ok(Entry::Key(..)) | Err(_), _) => false,
        (Ok(_), _) => true,
    };
    view.header.seal.is_some() || view.entries().all(is_possible)
}

/// Whether the operations topic, which covers `span`, has the very records that led up to the snapshot, and no others
/// between the last of them and the snapshot's offset. Records that were trimmed cannot speak against it, and another
/// implementation's snapshot names none.
pub fn fits_log(log: &mut dyn Log, span: &Range<i64>, header: &Header, stretches: &[Stretch]) -> Result<bool, Error> {
    let Some(seal) = header.seal else { return Ok(true) };
    let stated = stretches.iter().copied().chain(seal.anchor.map(Stretch::of));
    let longest =
        stated.filter_map(|it| it.available_from(span.start, seal.anchor)).min_by_key(|stretch| stretch.start);
    let Some(longest) = longest.or(seal.anchor.map(|_| Stretch::empty(span.start))) else { return Ok(true) };
    let (mut seen, mut was_trimmed) = (Stretch::empty(longest.start), false);
    log.read(
        Topic::Operations,
        longest.start..span.end.min(header.offset.saturating_add(1)),
        &mut |entry| match entry {
            crate::Entry::Record(record) => seen.add(Anchor::of(record.offset, record.bytes())),
            crate::Entry::Missing(_) => was_trimmed = true,
        },
    )?;
    Ok(was_trimmed || seen == longest)
}
