//! Reads and writes protobuf fields in place, for the two messages that are too hot or too large to copy.
//!
//! Replicas must agree on which records are requests, so this follows Java's parser where prost differs from it: a
//! known field with another wire type is an unknown field, not an error.

use prost::encoding::{encode_varint, encoded_len_varint};

/// Bytes that are not a protobuf message of the expected type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a valid protobuf message")]
pub struct Malformed;

/// Java's limit on nesting.
const DEPTH_MAX: u32 = 100;

#[derive(Clone, Copy)]
pub(crate) enum Payload<'a> {
    Varint(u64),
    Fixed64,
    Bytes(&'a [u8]),
    /// A fixed32 or a group; no message of ours has one.
    Other,
    GroupEnd,
}

pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u32, Payload<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        match self.field(0)? {
            (_, Payload::GroupEnd) => Err(Malformed),
            field => Ok(Some(field)),
        }
    }

    #[inline(always)]
    fn field(&mut self, depth: u32) -> Result<(u32, Payload<'a>), Malformed> {
        let tag = self.varint()? as u32;
        let number = tag >> 3;
        let value = match tag & 7 {
            _ if number == 0 => return Err(Malformed),
            0 => Payload::Varint(self.varint()?),
            1 => self.take(8).map(|_| Payload::Fixed64)?,
            2 => {
                let length = usize::try_from(self.varint()?).map_err(|_| Malformed)?;
                Payload::Bytes(self.take(length)?)
            }
            3 => self.skip_group(number, depth + 1)?,
            4 => Payload::GroupEnd,
            5 => self.take(4).map(|_| Payload::Other)?,
            _ => return Err(Malformed),
        };
        Ok((number, value))
    }

    #[cold]
    fn skip_group(&mut self, number: u32, depth: u32) -> Result<Payload<'a>, Malformed> {
        if depth > DEPTH_MAX {
            return Err(Malformed);
        }
        loop {
            if let (closed, Payload::GroupEnd) = self.field(depth)? {
                return if closed == number { Ok(Payload::Other) } else { Err(Malformed) };
            }
        }
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first().ok_or(Malformed)?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }
}

#[inline]
pub(crate) fn text(bytes: &[u8]) -> Result<&str, Malformed> {
    str::from_utf8(bytes).map_err(|_| Malformed)
}

/// Merges a message of the shape `{1: string, 2: int32}` into `pair`: an xid, or an entry of a snapshot's maps.
#[inline]
pub(crate) fn merge_pair<'a>(bytes: &'a [u8], pair: &mut (&'a str, i32)) -> Result<(), Malformed> {
    let mut fields = Fields(bytes);
    while let Some(field) = fields.next()? {
        match field {
            (1, Payload::Bytes(name)) => pair.0 = text(name)?,
            (2, Payload::Varint(number)) => pair.1 = number as i32,
            _ => {}
        }
    }
    Ok(())
}

// The writers take field numbers below 16, whose tags are one byte.

pub(crate) fn put_header(out: &mut Vec<u8>, number: u8, length: usize) {
    out.push(number << 3 | 2);
    encode_varint(length as u64, out);
}

pub(crate) fn put_text(out: &mut Vec<u8>, number: u8, text: &str) {
    put_header(out, number, text.len());
    out.extend_from_slice(text.as_bytes());
}

pub(crate) fn put_int(out: &mut Vec<u8>, number: u8, value: i64) {
    out.push(number << 3);
    encode_varint(value as u64, out);
}

pub(crate) fn put_pair(out: &mut Vec<u8>, number: u8, name: &str, value: i32) {
    put_header(out, number, pair_len(name, value));
    put_text(out, 1, name);
    put_int(out, 2, value.into());
}

pub(crate) fn pair_len(name: &str, value: i32) -> usize {
    delimited_len(name.len()) + int_len(value.into())
}

pub(crate) fn delimited_len(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

pub(crate) fn int_len(value: i64) -> usize {
    1 + encoded_len_varint(value as u64)
}
