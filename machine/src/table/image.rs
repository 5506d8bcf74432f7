//! The table as a snapshot, and back.

use kafkatable_protocol::{
    Kind, Malformed, Shard,
    snapshot::{Anchor, Entry, Header, Stretch, View, Writer},
};

use super::{
    paged::{Frozen, PagedMap},
    state::{Client, Table},
    tail::Tail,
    values::{FrozenValues, Values},
};

/// The table as of one offset, which later records do not change.
pub struct Image {
    anchor: Option<Anchor>,
    stretches: Vec<Stretch>,
    values: FrozenValues,
    clients: Frozen<Client>,
}

/// How much of each client's last request an encoding holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// Only its counter, as in the protocol's own fields.
    Counters,
    Answers,
    /// For another log, in which the old offsets would mean nothing.
    AnswersWithoutOffsets,
}

impl Image {
    /// `None` once it exceeds `limit_bytes`, without encoding the rest.
    pub(crate) fn encode_within(&self, header: &Header, detail: Detail, limit_bytes: usize) -> Option<Vec<u8>> {
        let mut writer = Writer::new(header);
        if header.seal.is_some_and(|seal| seal.anchor == self.anchor) {
            self.stretches.iter().for_each(|&stretch| writer.stretch(stretch));
        }
        let fits = |writer: &Writer| if writer.bytes_written() <= limit_bytes { Ok(()) } else { Err(()) };
        let keys = self.values.try_for_changes(None, 0, |_, key, value| {
            writer.key(key, value);
            fits(&writer)
        });
        keys.ok()?;
        for (name, client) in self.clients.iter() {
            writer.client(name, client.counter);
            if let Some(mut last) = client.last.filter(|_| detail != Detail::Counters) {
                last.answer.offset = last.answer.offset.filter(|_| detail == Detail::Answers);
                writer.last_request(name, &last);
            }
            fits(&writer).ok()?;
        }
        Some(writer.finish())
    }

    pub(crate) fn encode(&self, header: &Header, detail: Detail) -> Vec<u8> {
        self.encode_within(header, detail, usize::MAX).expect("nothing exceeds the largest size")
    }
}

impl Table {
    pub fn freeze(&self) -> Image {
        Image {
            anchor: self.tail.last(),
            stretches: self.tail.to_state(),
            values: self.values.freeze(),
            clients: self.clients.freeze(),
        }
    }

    /// The keys alone, so that whoever keeps them makes no client's page be copied.
    pub(crate) fn freeze_values(&self) -> FrozenValues {
        self.values.freeze()
    }

    pub(crate) fn load(kind: Kind, snapshot: &View<'_>) -> Result<Self, Malformed> {
        let offset = snapshot.header.offset.max(-1);
        let tail = match snapshot.header.seal {
            _ if offset < 0 => Tail::at_beginning(),
            Some(seal) => Tail::stated(offset, seal.anchor, &snapshot.stretches),
            None => Tail::stated(offset, None, &[]),
        };
        let mut table = Self {
            values: Values::with_capacity(kind, snapshot.keys),
            clients: PagedMap::with_capacity(snapshot.clients),
            offset,
            tail,
        };
        for entry in snapshot.entries() {
            match entry? {
                Entry::Key(key, value) => table.values.load(key, value)?,
                Entry::Client(name, counter) => table.clients.set(name, Client { counter, last: None }),
                // Another implementation may have copied them from a snapshot of ours, long ago.
                Entry::LastRequest(..) if snapshot.header.seal.is_none() => {}
                Entry::LastRequest(name, last) => table.clients.get_mut(name).ok_or(Malformed)?.last = Some(last),
            }
        }
        Ok(table)
    }

    /// Takes in those of another table's keys that `shard` holds, and each client's later request of the two. A client
    /// has one request outstanding, so that is the only one that it may still retry.
    pub fn absorb(&mut self, other: &Image, shard: Shard) -> Result<(), Malformed> {
        other.values.try_for_changes(None, 0, |_, key, value| match shard.holds(key) {
            true => self.values.load(key, value),
            false => Ok(()),
        })?;
        for (name, &client) in other.clients.iter() {
            if self.clients.get(name).is_none_or(|known| known.counter < client.counter) {
                self.clients.set(name, client);
            }
        }
        Ok(())
    }
}
