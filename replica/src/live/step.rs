//! An update as the difference of two views, encoded a page at a time.

use std::sync::Arc;

use bytes::Bytes;
use kafkatable::live::PageWriter;

use crate::table::Frozen;

/// Up to here a page takes about as long to encode as to hand to another thread and back.
const INLINE_ENTRIES_MAX: usize = 16_384;

/// The keys as of one offset.
pub struct View {
    /// Which loaded table this is of. Only views of the same one have their keys in the same places.
    pub load: u64,
    pub offset: i64,
    pub values: Frozen<i32>,
}

/// What takes a reader to a view: from an earlier one, or from nothing.
#[derive(Clone)]
pub struct Step {
    earlier: Option<Arc<View>>,
    view: Arc<View>,
    key_prefix: Arc<str>,
}

/// Steps with the same id have the same pages.
#[derive(PartialEq, Eq)]
pub struct StepId {
    load: u64,
    offsets: (Option<i64>, i64),
    key_prefix: Arc<str>,
}

#[derive(Clone)]
pub struct EncodedPage {
    pub frame: Bytes,
    /// The position in the table where the next page begins, unless this is the last.
    pub next: Option<usize>,
}

impl Step {
    pub fn whole(view: Arc<View>, key_prefix: Arc<str>) -> Self {
        Self { earlier: None, view, key_prefix }
    }

    /// Whole if the replica has jumped to a snapshot in between.
    pub fn between(earlier: Arc<View>, view: Arc<View>, key_prefix: Arc<str>) -> Self {
        Self { earlier: Some(earlier).filter(|earlier| earlier.load == view.load), view, key_prefix }
    }

    /// Lets go of the earlier view, and returns what the next step needs.
    pub fn finish(self) -> (Arc<View>, Arc<str>) {
        (self.view, self.key_prefix)
    }

    pub fn id(&self) -> StepId {
        let offsets = (self.earlier.as_ref().map(|earlier| earlier.offset), self.view.offset);
        StepId { load: self.view.load, offsets, key_prefix: Arc::clone(&self.key_prefix) }
    }

    /// The page that begins at position `from`. Long work is kept off the threads that serve calls.
    pub async fn page(&self, from: usize) -> EncodedPage {
        if self.view.values.entries_to_compare(self.earlier_values(), from) <= INLINE_ENTRIES_MAX {
            return self.encode(from);
        }
        let step = self.clone();
        // That fails only while the runtime shuts down.
        tokio::task::spawn_blocking(move || step.encode(from)).await.unwrap_or_else(|_| self.encode(from))
    }

    fn earlier_values(&self) -> Option<&Frozen<i32>> {
        self.earlier.as_ref().map(|earlier| &earlier.values)
    }

    fn encode(&self, from: usize) -> EncodedPage {
        let mut writer = PageWriter::default();
        let changes = self.view.values.changes(self.earlier_values(), from);
        let mut wanted = changes.filter(|(_, key, _)| key.starts_with(&*self.key_prefix));
        let filled = wanted.try_for_each(|(position, key, &value)| {
            if writer.is_full() {
                return Err(position);
            }
            writer.push(key, value);
            Ok(())
        });
        let next = filled.err();
        EncodedPage { frame: writer.finish(self.view.offset, self.earlier.is_none(), next.is_none()), next }
    }
}

#[cfg(test)]
mod tests {
    use kafkatable::{Op, Xid, grpc, wire::Page};
    use prost::Message;

    use super::*;
    use crate::table::Table;

    fn inc(table: &mut Table, key: &str, load: u64) -> Arc<View> {
        table.apply(table.offset() + 1, &Xid::fresh().request(key, Op::Inc(1)).to_record());
        Arc::new(View { load, offset: table.offset(), values: table.freeze_values() })
    }

    fn pages(step: &Step) -> Vec<Page> {
        let encoded = std::iter::successors(Some(step.encode(0)), |page| Some(step.encode(page.next?)));
        encoded.map(|page| Page::decode(grpc::unframe(page.frame).unwrap()).unwrap()).collect()
    }

    #[test]
    fn a_step_is_whole_only_across_a_jump() {
        let mut table = Table::default();
        let earlier = inc(&mut table, "a", 1);
        for (load, whole, keys) in [(1, false, &["b"][..]), (2, true, &["a", "b"])] {
            let page = pages(&Step::between(Arc::clone(&earlier), inc(&mut table, "b", load), "".into())).remove(0);
            assert!(page.whole == whole && page.keys == keys && page.last, "{page:?}");
        }
    }

    #[test]
    fn pages_are_small_and_hold_each_key_once() {
        let mut table = Table::default();
        let keys: Vec<_> = (0..50).map(|number| format!("{number:060000}")).collect();
        let views: Vec<_> = keys.iter().map(|key| inc(&mut table, key, 1)).collect();
        let pages = pages(&Step::whole(Arc::clone(&views[49]), "0".into()));
        assert!(pages.iter().all(|page| page.encoded_len() < 1 << 20));
        assert_eq!(pages.iter().position(|page| page.last), Some(pages.len() - 1));
        assert!(pages.into_iter().flat_map(|page| page.keys).eq(keys));
    }
}
