//! Bounds what decoding a request can allocate.
//!
//! The decoder reserves room for as many elements as an array claims, provided that there is a byte left for each. An
//! element takes about 100 bytes in memory, so a frame of 100 MiB could claim gigabytes. Here the decoder is shown only
//! an allowance of bytes. Names and records do not count against it: they are slices of the frame, and not copies.

use std::ops::Range;

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

/// Enough to fetch from 1,900 topics at once.
const FIELDS_MAX_BYTES: usize = 64 << 10;

pub struct Metered {
    bytes: Bytes,
    allowance_bytes: usize,
}

impl Metered {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, allowance_bytes: FIELDS_MAX_BYTES }
    }

    /// Runs a decoder. If it fails where the allowance hides bytes, the error says so.
    pub fn decode<T>(&mut self, decoder: impl FnOnce(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        decoder(self).map_err(|error| {
            error.context(if self.bytes.len() > self.allowance_bytes {
                "a request does not parse, or has over 64 KiB of fields besides its names and records"
            } else {
                "a request does not parse"
            })
        })
    }
}

impl Buf for Metered {
    fn remaining(&self) -> usize {
        self.bytes.len().min(self.allowance_bytes)
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes[..self.remaining()]
    }

    fn advance(&mut self, count: usize) {
        self.allowance_bytes -= count;
        self.bytes.advance(count);
    }
}

impl ByteBuf for Metered {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.bytes.peek_bytes(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.bytes.get_bytes(size)
    }

    fn try_get_bytes(&mut self, size: usize) -> Result<Bytes, NotEnoughBytesError> {
        self.bytes.try_get_bytes(size)
    }
}
