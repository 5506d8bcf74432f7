//! Puts an update together from its pages.

use bytes::Bytes;
use prost::Message;

use super::{Content, Update};
use crate::{
    Shard, Value,
    client::{Code, Failure},
    wire::Page,
};

/// Holds an update's pages back until the last has come.
pub struct Gatherer<V> {
    shard: Shard,
    update: Option<Update<V>>,
}

impl<V: Content> Gatherer<V> {
    pub fn new(shard: Shard) -> Self {
        Self { shard, update: None }
    }

    /// Takes the stream's next message, or its end, which is a failure: an update was still expected.
    pub fn push(&mut self, message: Option<Bytes>) -> Result<Option<Update<V>>, Failure> {
        let message = message.ok_or_else(|| Failure::new(Code::Unavailable, "the stream ended early"))?;
        let Page { offset, whole, last, keys, values, texts, removed } = Page::decode(message)?;
        let empty = Update { shard: self.shard, offset, whole, values: Vec::new(), removed: Vec::new() };
        let update = self.update.get_or_insert(empty);
        let fits = (update.offset, update.whole) == (offset, whole) && keys.len() == values.len() + texts.len();
        let expected = update.values.len() + keys.len();
        let values = values.into_iter().map(Value::Count).chain(texts.into_iter().map(Value::Text));
        update.values.extend(keys.into_iter().zip(values.map_while(V::from_value)));
        update.removed.extend(removed);
        if !fits || update.values.len() != expected {
            return Err(Failure::new(Code::Internal, "the pages of an update do not fit together"));
        }
        Ok(self.update.take_if(|_| last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{grpc, live::PageWriter};

    fn page(key: &str, offset: i64, last: bool) -> Option<Bytes> {
        let mut writer = PageWriter::default();
        writer.push(key, Value::Count(7));
        grpc::unframe(writer.finish(offset, true, last)).ok()
    }

    #[test]
    fn an_update_comes_out_with_its_last_page() {
        let mut gatherer = Gatherer::<i32>::new(Shard::WHOLE);
        assert_eq!(gatherer.push(page("", 3, false)).unwrap(), None);
        let values = vec![(String::new(), 7), ("größe".to_owned(), 7)];
        let update = gatherer.push(page("größe", 3, true)).unwrap().unwrap();
        assert_eq!((update.offset, update.whole, update.values), (3, true, values));
    }

    #[test]
    fn an_empty_string_differs_from_a_removed_key_and_is_no_counter() {
        let mut writer = PageWriter::default();
        writer.push("gone", Value::Missing);
        writer.push("empty", Value::Text(""));
        let page = grpc::unframe(writer.finish(1, false, true)).ok();
        let update = Gatherer::<String>::new(Shard::WHOLE).push(page.clone()).unwrap().unwrap();
        assert_eq!((update.values, update.removed), (vec![("empty".into(), String::new())], vec!["gone".into()]));
        assert!(Gatherer::<i32>::new(Shard::WHOLE).push(page).is_err());
    }

    #[test]
    fn a_torn_or_unfinished_update_is_a_failure() {
        for next in [page("b", 4, true), None] {
            let mut gatherer = Gatherer::<i32>::new(Shard::WHOLE);
            gatherer.push(page("a", 3, false)).unwrap();
            assert!(gatherer.push(next).is_err());
        }
    }
}
