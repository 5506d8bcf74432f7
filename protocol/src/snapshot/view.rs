//! Reads an encoded snapshot in place.

use prost::Message;
use xxhash_rust::xxh3::xxh3_64;

use super::{Anchor, CHECKSUM_TAG, Fingerprint, Header, LastRequest, Seal, Stretch};
use crate::{
    Value,
    protobuf::{self, Fields, Malformed, Payload},
    wire,
};

/// Any beyond this many are ignored.
const STRETCHES_MAX: usize = 16;

/// Why bytes are not a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it does not parse")]
    Malformed,
    #[error("its checksum is wrong")]
    Checksum,
}

impl From<Malformed> for Flaw {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

/// One entry of a snapshot's maps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    Key(&'a str, Value<&'a str>),
    Client(&'a str, i32),
    LastRequest(&'a str, LastRequest),
}

/// An encoded snapshot whose header has been read and whose checksum, if it is ours, holds.
pub struct View<'a> {
    pub header: Header,
    pub keys: usize,
    pub clients: usize,
    /// They end at the header's offset.
    pub stretches: Vec<Stretch>,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Flaw> {
        if bytes.is_empty() {
            return Err(Flaw::Malformed);
        }
        let mut view = Self { header: Header::default(), keys: 0, clients: 0, stretches: Vec::new(), bytes };
        let header = &mut view.header;
        let mut fields = Fields(bytes);
        while let Some(field) = fields.next()? {
            match field {
                (1, Payload::Bytes(name)) => header.replica = protobuf::text(name)?.to_owned(),
                (2 | 11, Payload::Bytes(_)) => view.keys += 1,
                (3, Payload::Varint(offset)) => header.offset = offset as i64,
                (4, Payload::Bytes(_)) => view.clients += 1,
                (5, Payload::Varint(offset)) => header.ordering_offset = offset as i64,
                (7, Payload::Bytes(anchor)) => {
                    let wire::LogAnchor { offset, hash } = Message::decode(anchor).map_err(|_| Malformed)?;
                    seal(header).anchor = Some(Anchor { offset, hash });
                }
                (8, Payload::Varint(every)) => seal(header).every = every as i64,
                (9, Payload::Varint(abridged)) => seal(header).abridged = abridged != 0,
                (10, Payload::Fixed64) => _ = seal(header),
                (12, Payload::Bytes(stretch)) if view.stretches.len() < STRETCHES_MAX => {
                    let wire::LogStretch { start, hash } = Message::decode(stretch).map_err(|_| Malformed)?;
                    view.stretches.push(Stretch { start, hash });
                }
                _ => {}
            }
        }
        if header.seal.is_some() && !checksum_holds(bytes) {
            return Err(Flaw::Checksum);
        }
        Ok(view)
    }

    /// The entries of all its maps, as they were written. Stop at the first error.
    pub fn entries(&self) -> impl Iterator<Item = Result<Entry<'a>, Malformed>> + use<'a> {
        let mut fields = Fields(self.bytes);
        std::iter::from_fn(move || next_entry(&mut fields).transpose())
    }
}

fn seal(header: &mut Header) -> &mut Seal {
    header.seal.get_or_insert_default()
}

fn checksum_holds(bytes: &[u8]) -> bool {
    matches!(bytes.split_last_chunk::<9>(), Some((body, [CHECKSUM_TAG, sum @ ..])) if xxh3_64(body).to_le_bytes() == *sum)
}

fn next_entry<'a>(fields: &mut Fields<'a>) -> Result<Option<Entry<'a>>, Malformed> {
    while let Some(field) = fields.next()? {
        match field {
            (number @ (2 | 4), Payload::Bytes(entry)) => {
                let mut pair = ("", 0);
                protobuf::merge_pair(entry, &mut pair)?;
                let (name, count) = pair;
                let key = Entry::Key(name, Value::Count(count));
                return Ok(Some(if number == 2 { key } else { Entry::Client(name, count) }));
            }
            (11, Payload::Bytes(entry)) => return text(entry).map(Some),
            (6, Payload::Bytes(entry)) => return last_request(entry).map(Some),
            _ => {}
        }
    }
    Ok(None)
}

fn text(entry: &[u8]) -> Result<Entry<'_>, Malformed> {
    let (mut key, mut text) = ("", "");
    let mut fields = Fields(entry);
    while let Some(field) = fields.next()? {
        match field {
            (1, Payload::Bytes(bytes)) => key = protobuf::text(bytes)?,
            (2, Payload::Bytes(bytes)) => text = protobuf::text(bytes)?,
            _ => {}
        }
    }
    Ok(Entry::Key(key, Value::Text(text)))
}

fn last_request(entry: &[u8]) -> Result<Entry<'_>, Malformed> {
    let (mut client, mut last) = ("", wire::LastRequest::default());
    let mut fields = Fields(entry);
    while let Some(field) = fields.next()? {
        match field {
            (1, Payload::Bytes(name)) => client = protobuf::text(name)?,
            (2, Payload::Bytes(message)) => last.merge(message).map_err(|_| Malformed)?,
            _ => {}
        }
    }
    let answer = last.answer.unwrap_or_default();
    Ok(Entry::LastRequest(
        client,
        LastRequest { fingerprint: Fingerprint(last.fingerprint), answer, amount: last.amount },
    ))
}
