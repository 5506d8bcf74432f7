//! Updates as pages, and back.

use bytes::Bytes;
use prost::Message;

use super::Update;
use crate::{
    client::{Code, Failure},
    grpc, protobuf,
    wire::Page,
};

/// A page ends with the key that takes it past this.
const PAGE_BYTES: usize = 256 << 10;
/// The longest varint of an int32.
const VALUE_MAX_BYTES: usize = 10;

/// Encodes one [`Page`] from borrowed keys.
#[derive(Default)]
pub struct PageWriter {
    keys: Vec<u8>,
    values: Vec<i32>,
}

impl PageWriter {
    #[inline]
    pub fn push(&mut self, key: &str, value: i32) {
        protobuf::put_text(&mut self.keys, 4, key);
        self.values.push(value);
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.keys.len() + self.values.len() * VALUE_MAX_BYTES >= PAGE_BYTES
    }

    /// The page as a gRPC message, with its prefix.
    pub fn finish(self, offset: i64, whole: bool, last: bool) -> Bytes {
        let rest = Page { offset, whole, last, keys: Vec::new(), values: self.values };
        grpc::frame(self.keys.len() + rest.encoded_len(), |out| {
            out.extend_from_slice(&self.keys);
            _ = rest.encode(out);
        })
    }
}

/// Holds an update's pages back until the last has come.
#[derive(Default)]
pub struct Gatherer(Option<Update>);

impl Gatherer {
    /// Takes the stream's next message, or its end, which is a failure: an update was still expected.
    pub fn push(&mut self, message: Option<Bytes>) -> Result<Option<Update>, Failure> {
        let message = message.ok_or_else(|| Failure::new(Code::Unavailable, "the stream ended early"))?;
        let Page { offset, whole, last, keys, values } =
            Page::decode(message).map_err(|error| Failure::new(Code::Internal, error))?;
        let update = self.0.get_or_insert_with(|| Update { offset, whole, values: Vec::new() });
        if (update.offset, update.whole) != (offset, whole) || keys.len() != values.len() {
            return Err(Failure::new(Code::Internal, "the pages of an update do not fit together"));
        }
        update.values.extend(keys.into_iter().zip(values));
        Ok(self.0.take_if(|_| last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(key: &str, offset: i64, last: bool) -> Option<Bytes> {
        let mut writer = PageWriter::default();
        writer.push(key, 7);
        grpc::unframe(writer.finish(offset, true, last)).ok()
    }

    #[test]
    fn an_update_comes_out_with_its_last_page() {
        let mut gatherer = Gatherer::default();
        assert_eq!(gatherer.push(page("", 3, false)).unwrap(), None);
        let values = vec![(String::new(), 7), ("größe".to_owned(), 7)];
        assert_eq!(gatherer.push(page("größe", 3, true)).unwrap(), Some(Update { offset: 3, whole: true, values }));
    }

    #[test]
    fn a_torn_or_unfinished_update_is_a_failure() {
        for next in [page("b", 4, true), None] {
            let mut gatherer = Gatherer::default();
            gatherer.push(page("a", 3, false)).unwrap();
            assert!(gatherer.push(next).is_err());
        }
    }
}
