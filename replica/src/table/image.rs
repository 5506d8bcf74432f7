//! The table as a snapshot, and back.

use kafkatable::{
    Malformed,
    snapshot::{Anchor, Entry, Header, View, Writer},
};

use super::{
    Client, Table,
    paged::{Frozen, PagedMap},
};

/// The table as of one offset, which later records do not change.
pub struct Image {
    pub offset: i64,
    pub anchor: Option<Anchor>,
    values: Frozen<i32>,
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
    pub fn encode_within(&self, header: &Header, detail: Detail, limit_bytes: usize) -> Option<Vec<u8>> {
        let mut writer = Writer::new(header);
        let fits = |writer: &Writer| (writer.bytes_written() <= limit_bytes).then_some(());
        for (key, &value) in self.values.iter() {
            writer.key(key, value);
            fits(&writer)?;
        }
        for (name, client) in self.clients.iter() {
            writer.client(name, client.counter);
            if let Some(mut last) = client.last.filter(|_| detail != Detail::Counters) {
                last.answer.offset = last.answer.offset.filter(|_| detail == Detail::Answers);
                writer.last_request(name, &last);
            }
            fits(&writer)?;
        }
        Some(writer.finish())
    }

    pub fn encode(&self, header: &Header, detail: Detail) -> Vec<u8> {
        self.encode_within(header, detail, usize::MAX).expect("nothing exceeds the largest size")
    }
}

impl Table {
    pub fn freeze(&self) -> Image {
        Image { offset: self.offset, anchor: self.anchor, values: self.values.freeze(), clients: self.clients.freeze() }
    }

    /// The keys alone, so that whoever keeps them makes no client's page be copied.
    pub fn freeze_values(&self) -> Frozen<i32> {
        self.values.freeze()
    }

    pub fn load(snapshot: &View<'_>) -> Result<Self, Malformed> {
        let mut table = Self {
            values: PagedMap::with_capacity(snapshot.keys),
            clients: PagedMap::with_capacity(snapshot.clients),
            offset: snapshot.header.offset.max(-1),
            anchor: snapshot.header.seal.and_then(|seal| seal.anchor),
        };
        for entry in snapshot.entries() {
            match entry? {
                Entry::Key(key, value) => table.values.set(key, value),
                Entry::Client(name, counter) => table.clients.set(name, Client { counter, last: None }),
                // Another implementation may have copied them from a snapshot of ours, long ago.
                Entry::LastRequest(..) if snapshot.header.seal.is_none() => {}
                Entry::LastRequest(name, last) => table.clients.get_mut(name).ok_or(Malformed)?.last = Some(last),
            }
        }
        Ok(table)
    }
}
