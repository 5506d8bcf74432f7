//! Encodes a snapshot entry by entry.

use prost::{Message, encoding::message};
use xxhash_rust::xxh3::xxh3_64;

use super::{CHECKSUM_TAG, Header, LastRequest, Stretch};
use crate::{Value, protobuf, wire};

/// Builds one encoded `Snapshot`.
///
/// ```
/// use kafkatable_protocol::{Value, snapshot::{Entry, Header, View, Writer}};
///
/// let mut writer = Writer::new(&Header { replica: "r1".into(), offset: 27, ordering_offset: 1, seal: None });
/// writer.key("apples", Value::Count(3));
/// let bytes = writer.finish();
/// assert_eq!(View::parse(&bytes).unwrap().entries().next(), Some(Ok(Entry::Key("apples", Value::Count(3)))));
/// ```
pub struct Writer {
    bytes: Vec<u8>,
    sealed: bool,
}

impl Writer {
    pub fn new(header: &Header) -> Self {
        let seal = header.seal.unwrap_or_default();
        let fields = wire::Snapshot {
            replica_id: header.replica.clone(),
            operations_offset: header.offset,
            snapshot_ordering_offset: header.ordering_offset,
            anchor: seal.anchor.map(|anchor| wire::LogAnchor { offset: anchor.offset, hash: anchor.hash }),
            snapshot_every: seal.every,
            abridged: seal.abridged,
            ..Default::default()
        };
        Self { bytes: fields.encode_to_vec(), sealed: header.seal.is_some() }
    }

    pub fn stretch(&mut self, Stretch { start, hash }: Stretch) {
        message::encode(12, &wire::LogStretch { start, hash }, &mut self.bytes);
    }

    #[inline]
    pub fn key(&mut self, key: &str, value: Value<&str>) {
        match value {
            Value::Count(count) => protobuf::put_pair(&mut self.bytes, 2, key, count),
            Value::Text(text) => {
                let length = protobuf::delimited_len(key.len()) + protobuf::delimited_len(text.len());
                protobuf::put_header(&mut self.bytes, 11, length);
                protobuf::put_text(&mut self.bytes, 1, key);
                protobuf::put_text(&mut self.bytes, 2, text);
            }
            Value::Missing => {}
        }
    }

    pub fn client(&mut self, client: &str, counter: i32) {
        protobuf::put_pair(&mut self.bytes, 4, client, counter);
    }

    /// Must follow the client's own entry.
    pub fn last_request(&mut self, client: &str, last: &LastRequest) {
        let last =
            wire::LastRequest { fingerprint: last.fingerprint.0, answer: Some(last.answer), amount: last.amount };
        let length = protobuf::delimited_len(client.len()) + message::encoded_len(2, &last);
        protobuf::put_header(&mut self.bytes, 6, length);
        protobuf::put_text(&mut self.bytes, 1, client);
        message::encode(2, &last, &mut self.bytes);
    }

    pub fn bytes_written(&self) -> usize {
        self.bytes.len()
    }

    pub fn finish(mut self) -> Vec<u8> {
        if self.sealed {
            let checksum = xxh3_64(&self.bytes);
            self.bytes.push(CHECKSUM_TAG);
            self.bytes.extend_from_slice(&checksum.to_le_bytes());
        }
        self.bytes
    }
}
