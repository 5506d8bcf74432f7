//! The pages in which watchers and scans get an update.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use crate::{Value, frame::frame, protobuf, wire::Page};

/// How long changes are gathered unless a watcher says otherwise.
pub const INTERVAL_DEFAULT: Duration = Duration::from_millis(100);
/// The longest that a replica leaves a watcher without a page.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// A page ends with the key that takes it past this.
const PAGE_BYTES: usize = 256 << 10;
/// The longest varint of an int32.
const COUNT_MAX_BYTES: usize = 10;

/// Encodes one [`Page`] from borrowed keys.
#[derive(Default)]
pub struct PageWriter {
    strings: Vec<u8>,
    counts: Vec<i32>,
}

impl PageWriter {
    #[inline]
    pub fn push(&mut self, key: &str, value: Value<&str>) {
        protobuf::put_text(&mut self.strings, if value == Value::Missing { 7 } else { 4 }, key);
        match value {
            Value::Count(count) => self.counts.push(count),
            Value::Text(text) => protobuf::put_text(&mut self.strings, 6, text),
            Value::Missing => {}
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.strings.len() + self.counts.len() * COUNT_MAX_BYTES >= PAGE_BYTES
    }

    /// The page as a gRPC message, with its prefix.
    pub fn finish(self, offset: i64, whole: bool, last: bool) -> Bytes {
        let rest = Page { offset, whole, last, values: self.counts, ..Page::default() };
        frame(self.strings.len() + rest.encoded_len(), |out| {
            out.extend_from_slice(&self.strings);
            _ = rest.encode(out);
        })
    }
}
