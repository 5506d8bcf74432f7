//! One record batch, in format version 2.

use std::ops::Range;

use bytes::{Buf, BufMut};

use super::{BATCH_MAX_BYTES, Defect, compression};
use crate::Record;

pub const HEADER_BYTES: usize = 61;
/// The base offset and the length, which the length does not count.
const PREFIX_BYTES: usize = 12;
pub(super) const MAGIC_AT: usize = 16;
pub(super) const MAGIC: u8 = 2;
/// The checksum covers all from here on.
const ATTRIBUTES_AT: usize = 21;

const COMPRESSION: i16 = 7;
const APPEND_TIME: i16 = 1 << 3;
const TRANSACTIONAL: i16 = 1 << 4;
pub(super) const CONTROL: i16 = 1 << 5;

#[derive(Clone, Debug)]
pub struct Header {
    pub offsets: Range<i64>,
    /// The size of the whole batch.
    pub bytes: usize,
    pub producer: i64,
    checksum: u32,
    attributes: i16,
    first_timestamp_ms: i64,
    max_timestamp_ms: i64,
    records: i32,
}

impl Header {
    pub fn parse(bytes: &[u8; HEADER_BYTES]) -> Result<Self, Defect> {
        let mut rest = &bytes[..];
        let (base, length, _leader_epoch, magic) = (rest.get_i64(), rest.get_u32(), rest.get_i32(), rest.get_u8());
        let (checksum, attributes, last_delta) = (rest.get_u32(), rest.get_i16(), rest.get_i32());
        let (first_timestamp_ms, max_timestamp_ms, producer) = (rest.get_i64(), rest.get_i64(), rest.get_i64());
        let (_producer_epoch, _sequence, records) = (rest.get_i16(), rest.get_i32(), rest.get_i32());
        let bytes = length as usize + PREFIX_BYTES;
        if magic != MAGIC {
            return Err("no record batch of format version 2 starts here");
        }
        if !(HEADER_BYTES..=BATCH_MAX_BYTES).contains(&bytes) {
            return Err("the batch has an impossible length");
        }
        if !(0..i64::MAX / 2).contains(&base) || last_delta < 0 {
            return Err("the batch has impossible offsets");
        }
        let offsets = base..base + i64::from(last_delta) + 1;
        Ok(Self { offsets, bytes, producer, checksum, attributes, first_timestamp_ms, max_timestamp_ms, records })
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether it holds a marker, which Kafka never delivers.
    pub fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }
}

/// A whole batch whose checksum holds.
pub struct Batch<'a> {
    pub header: Header,
    body: &'a [u8],
}

impl<'a> Batch<'a> {
    /// The batch that `bytes` starts with.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Defect> {
        let header = Header::parse(bytes.first_chunk().ok_or("the batch is cut short")?)?;
        let bytes = bytes.get(..header.bytes).ok_or("the batch is cut short")?;
        if crc_fast::crc32_iscsi(&bytes[ATTRIBUTES_AT..]) != header.checksum {
            return Err("the batch's checksum is wrong");
        }
        Ok(Self { header, body: &bytes[HEADER_BYTES..] })
    }

    /// Visits each record with its key. `scratch` takes the records of a compressed batch.
    #[inline]
    pub(super) fn records(
        &self,
        scratch: &mut Vec<u8>,
        mut visit: impl FnMut(Option<&[u8]>, Record<'_>),
    ) -> Result<(), Defect> {
        let header = &self.header;
        let mut rest = match header.attributes & COMPRESSION {
            0 => self.body,
            codec => compression::decompress(codec, self.body, scratch)?,
        };
        let mut next = header.offsets.start;
        for _ in 0..header.records {
            let (key, mut record) = take_record(&mut rest, header).ok_or("a record does not parse")?;
            if !(next..header.offsets.end).contains(&record.offset) {
                return Err("a record's offset is out of order");
            }
            if header.attributes & APPEND_TIME != 0 {
                record.timestamp_ms = header.max_timestamp_ms;
            }
            next = record.offset + 1;
            visit(key, record);
        }
        if rest.is_empty() { Ok(()) } else { Err("the batch holds more than its count of records") }
    }

    /// For a control batch: whether its marker aborts the producer's transaction.
    pub(super) fn aborts(&self) -> Result<bool, Defect> {
        let mut aborts = false;
        self.records(&mut Vec::new(), |key, _| aborts = matches!(key, Some([_, _, 0, 0])))?;
        Ok(aborts)
    }
}

#[inline]
fn take_record<'a>(rest: &mut &'a [u8], header: &Header) -> Option<(Option<&'a [u8]>, Record<'a>)> {
    let mut fields = take_bytes(rest)??.get(1..)?;
    let timestamp_ms = header.first_timestamp_ms.wrapping_add(take_varint(&mut fields)?);
    let offset = header.offsets.start.checked_add(take_varint(&mut fields)?)?;
    let key = take_bytes(&mut fields)?;
    Some((key, Record { offset, timestamp_ms, value: take_bytes(&mut fields)? }))
}

/// The inner `None` is Kafka's null.
#[inline]
fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_varint(rest)?) {
        Ok(length) => rest.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}

/// Kafka's varints are protobuf's signed ones.
#[inline]
fn take_varint(rest: &mut &[u8]) -> Option<i64> {
    let zigzag = prost::encoding::decode_varint(rest).ok()?;
    Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

fn put_varint(out: &mut Vec<u8>, value: i64) {
    prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, out);
}

/// Builds uncompressed batches.
#[derive(Default)]
pub(super) struct Builder {
    body: Vec<u8>,
    fields: Vec<u8>,
    records: i32,
    offsets: Range<i64>,
    first_timestamp_ms: i64,
    max_timestamp_ms: i64,
}

impl Builder {
    pub fn bytes(&self) -> usize {
        self.body.len()
    }

    /// Adds a record. If it is the batch's first, the batch covers the offsets from `base` on.
    pub fn push(&mut self, base: i64, key: Option<&[u8]>, record: Record<'_>) {
        if self.records == 0 {
            (self.offsets.start, self.first_timestamp_ms, self.max_timestamp_ms) = (base, record.timestamp_ms, -1);
        }
        self.fields.clear();
        self.fields.push(0);
        put_varint(&mut self.fields, record.timestamp_ms.wrapping_sub(self.first_timestamp_ms));
        put_varint(&mut self.fields, record.offset - self.offsets.start);
        for bytes in [key, record.value] {
            put_varint(&mut self.fields, bytes.map_or(-1, |bytes| bytes.len() as i64));
            self.fields.extend_from_slice(bytes.unwrap_or_default());
        }
        // No headers.
        self.fields.push(0);
        put_varint(&mut self.body, self.fields.len() as i64);
        self.body.extend_from_slice(&self.fields);
        self.records += 1;
        self.offsets.end = record.offset + 1;
        self.max_timestamp_ms = self.max_timestamp_ms.max(record.timestamp_ms);
    }

    /// The batch so far, which is no bytes if it has no record. The next record starts a new one.
    pub fn take(&mut self, attributes: i16) -> Vec<u8> {
        if self.records == 0 {
            return Vec::new();
        }
        let mut out = Vec::with_capacity(HEADER_BYTES + self.body.len());
        out.put_i64(self.offsets.start);
        out.put_u32((HEADER_BYTES - PREFIX_BYTES + self.body.len()) as u32);
        out.put_i32(0);
        out.put_u8(MAGIC);
        out.put_u32(0);
        out.put_i16(attributes);
        out.put_i32((self.offsets.end - 1 - self.offsets.start) as i32);
        out.put_i64(self.first_timestamp_ms);
        out.put_i64(self.max_timestamp_ms);
        // No producer id, epoch or sequence.
        out.put_bytes(0xff, 14);
        out.put_i32(std::mem::take(&mut self.records));
        out.append(&mut self.body);
        let checksum = crc_fast::crc32_iscsi(&out[ATTRIBUTES_AT..]);
        out[MAGIC_AT + 1..ATTRIBUTES_AT].copy_from_slice(&checksum.to_be_bytes());
        out
    }
}
