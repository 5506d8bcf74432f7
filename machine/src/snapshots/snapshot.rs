//! A frozen state, and the records that it becomes. Encoding takes long, so drivers do it between steps or beside them.

use kafkatable_log::{Append, Error, Topic, Topics};
use kafkatable_protocol::snapshot::{self, Header, RECORD_MAX_BYTES, Seal};

use crate::{Detail, Image};

/// The checksum's field comes after the entries.
const CHECKSUM_ROOM_BYTES: usize = 16;

pub struct Snapshot {
    pub header: Header,
    pub image: Image,
    pub detail: Detail,
}

impl Snapshot {
    pub fn encode(&self) -> Vec<u8> {
        self.image.encode(&self.header, self.detail)
    }

    /// Writes it to the snapshot topic. If it does not fit one record, it goes to the parts topic, and the snapshot
    /// topic gets what Java replicas read, if that fits. Returns how many bytes all that has, written or not.
    pub fn publish(self, topics: &Topics, to: &mut dyn Append) -> (usize, Result<(), Error>) {
        let (whole_topic, parts_topic) = (topics.name(Topic::Snapshot), topics.name(Topic::Parts));
        let limit_bytes = match to.record_max_bytes(whole_topic) {
            Ok(bytes) => bytes.min(RECORD_MAX_BYTES),
            Err(error) => return (0, Err(error)),
        };
        let (whole, Self { header, image, .. }) = (self.encode(), self);
        if whole.len() <= limit_bytes {
            drop(image);
            return (whole.len(), to.append(whole_topic, &whole).map(drop));
        }
        let (offset, seal) = (header.offset, header.seal.map(|seal| Seal { abridged: true, ..seal }));
        let room_bytes = limit_bytes.saturating_sub(CHECKSUM_ROOM_BYTES);
        let abridged = image.encode_within(&Header { seal, ..header }, Detail::Counters, room_bytes);
        // The table copies each page that it writes for as long as the image lives.
        drop(image);
        let bytes = whole.len() + abridged.as_ref().map_or(0, Vec::len);
        let write = || {
            // One at a time, so that the broker serves operations in between.
            for part in snapshot::split_within(whole.into(), offset, to.record_max_bytes(parts_topic)?) {
                to.append(parts_topic, &part)?;
            }
            abridged.iter().try_for_each(|record| to.append(whole_topic, record).map(drop))
        };
        (bytes, write())
    }
}
