//! The `Snapshot` message, read and written entry by entry so that a large table never becomes a second map.

mod every;
mod initial;
mod parts;
mod view;
mod writer;

pub use every::EveryVotes;
pub use initial::{INITIALIZER, initial};
pub use parts::{Assembled, Assembler, RECORD_MAX_BYTES, split, split_into_at_most, split_within};
pub use view::{Entry, Flaw, View};
pub use writer::Writer;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{Command, Op, Outcome, wire::IncResponse};

/// The tag of the checksum: field 10, fixed64.
const CHECKSUM_TAG: u8 = 10 << 3 | 1;

/// Everything in a snapshot but its maps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub replica: String,
    /// The state is the one after applying this offset of the operations topic.
    pub offset: i64,
    /// The ordering entry that this turn used.
    pub ordering_offset: i64,
    /// Present on snapshots that kafkatable wrote, which also carry a checksum.
    pub seal: Option<Seal>,
}

/// What kafkatable adds to the snapshots that it publishes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seal {
    pub anchor: Option<Anchor>,
    pub every: i64,
    /// Whether clients' last requests were left out so that it fits one record.
    pub abridged: bool,
}

/// One record of the operations topic, by which that log is told from any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor {
    pub offset: i64,
    pub hash: u64,
}

impl Anchor {
    pub fn of(offset: i64, value: &[u8]) -> Self {
        Self { offset, hash: xxh3_64(value) }
    }
}

/// All records from `start` up to a state's offset, as one hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch {
    pub start: i64,
    pub hash: u64,
}

impl Stretch {
    pub fn empty(start: i64) -> Self {
        Self { start, hash: 0 }
    }

    /// The stretch of one record.
    #[inline]
    pub fn of(record: Anchor) -> Self {
        Self {
            start: record.offset,
            hash: xxh3_64_with_seed(&record.hash.to_le_bytes(), record.offset.cast_unsigned()),
        }
    }

    /// What a log that starts at `first_available` can still show of a stretch whose last record is `last`. That is all
    /// of it or nothing, unless only offsets without records are gone.
    pub fn available_from(self, first_available: i64, last: Option<Anchor>) -> Option<Self> {
        let first_record = last.filter(|&last| Self::of(last).hash == self.hash).map_or(self.start, |last| last.offset);
        (first_record >= first_available).then_some(Self { start: self.start.max(first_available), ..self })
    }

    pub fn add(&mut self, record: Anchor) {
        self.hash = self.hash.wrapping_add(Self::of(record).hash);
    }
}

/// A client's last request and what it was answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastRequest {
    pub fingerprint: Fingerprint,
    /// Of any write. A set or a remove has no value in it.
    pub answer: IncResponse,
    /// Of an inc, unless the snapshot is of a release that did not keep it.
    pub amount: Option<i32>,
}

impl LastRequest {
    #[inline]
    pub fn new(Command { key, op }: Command<'_>, answer: IncResponse) -> Self {
        Self { fingerprint: Fingerprint::of(key, op), answer, amount: op.amount() }
    }

    /// Whether `command` is this request again, and not another under the same xid.
    ///
    /// XXH3 adds its seed to a short input before it mixes the two. So fingerprints tell keys apart only under one
    /// seed, and the seeds have to be compared too.
    #[inline]
    pub fn is_repeated_by(&self, Command { key, op }: Command<'_>) -> bool {
        self.fingerprint == Fingerprint::of(key, op)
            && op.is_read() == (self.answer.outcome() == Outcome::Unspecified)
            && self.amount.is_none_or(|amount| op.amount() == Some(amount))
    }
}

/// A hash of a request's key and operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u64);

impl Fingerprint {
    #[inline]
    pub fn of(key: &str, op: Op<&str>) -> Self {
        let of_key = |seed| xxh3_64_with_seed(key.as_bytes(), seed);
        Self(match op {
            Op::Inc(amount) => of_key(amount.cast_unsigned().into()),
            Op::Get => of_key(1 << 32),
            Op::Lookup => of_key(1 << 33),
            Op::Remove => of_key(1 << 34),
            Op::Set(value) => xxh3_64_with_seed(value.as_bytes(), of_key(1 << 35)),
        })
    }
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::{Value, wire};

    fn sample() -> (Header, LastRequest, Vec<u8>) {
        let seal = Seal { anchor: Some(Anchor::of(53, b"record")), every: 27, abridged: false };
        let header = Header { replica: "r1".into(), offset: 54, ordering_offset: 2, seal: Some(seal) };
        let answer = IncResponse { outcome: Outcome::Applied.into(), value: Some(7), offset: Some(53) };
        let last = LastRequest::new(Command { key: "größe", op: Op::Inc(7) }, answer);
        let mut writer = Writer::new(&header);
        writer.key("größe", Value::Count(7));
        writer.key("name", Value::Text(""));
        writer.key("gone", Value::Missing);
        writer.client("c", -4);
        writer.last_request("c", &last);
        (header, last, writer.finish())
    }

    #[test]
    fn a_written_snapshot_reads_back_and_is_plain_protobuf() {
        let (header, last, bytes) = sample();
        let view = View::parse(&bytes).unwrap();
        assert_eq!(view.header, header);
        let entries: Vec<_> = view.entries().map(Result::unwrap).collect();
        assert_eq!(entries[..2], [Entry::Key("größe", Value::Count(7)), Entry::Key("name", Value::Text(""))]);
        assert_eq!(entries[2..], [Entry::Client("c", -4), Entry::LastRequest("c", last)]);

        let message = wire::Snapshot::decode(&*bytes).unwrap();
        assert_eq!((message.table["größe"], message.client_counters["c"], message.operations_offset), (7, -4, 54));
        assert_eq!(message.last_requests["c"].answer, Some(last.answer));
        assert_eq!(message.strings["name"], "");
    }

    #[test]
    fn no_other_request_on_a_short_key_is_taken_for_a_repeat() {
        let keys: Vec<_> = (10..60).map(|number| format!("k{number}")).collect();
        let ops = (-9..=9).map(Op::Inc).chain([Op::Get]);
        let commands: Vec<_> = ops.flat_map(|op| keys.iter().map(move |key| Command { key, op })).collect();
        for &first in &commands {
            let outcome = if first.op.is_read() { Outcome::Unspecified } else { Outcome::Applied };
            let last = LastRequest::new(first, IncResponse { outcome: outcome.into(), ..IncResponse::default() });
            assert!(commands.iter().filter(|&&command| last.is_repeated_by(command)).eq([&first]), "{first:?}");
            assert!(LastRequest { amount: None, ..last }.is_repeated_by(first));
        }
    }

    #[test]
    fn no_flipped_bit_leaves_a_snapshot_that_parses() {
        let (.., bytes) = sample();
        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert!(View::parse(&damaged).is_err(), "bit {bit}");
        }
    }
}
