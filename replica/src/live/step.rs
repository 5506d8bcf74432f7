//! An update as the difference of two views, encoded a page at a time.

use std::sync::Arc;

use bytes::Bytes;
use kafkatable::live::PageWriter;
use tokio_util::sync::CancellationToken;

use crate::table::{FrozenValues, Table};

/// Up to here a page takes about as long to encode as to hand to another thread and back.
const INLINE_ENTRIES_MAX: usize = 16_384;

/// The keys as of one offset.
pub struct View {
    pub offset: i64,
    pub values: FrozenValues,
    /// Cancelled when the view keeps too much memory alive, and its readers have to let go of it.
    pub expired: CancellationToken,
}

impl View {
    pub fn of(table: &Table) -> Self {
        Self { offset: table.offset(), values: table.freeze_values(), expired: CancellationToken::new() }
    }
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
    lineage: u64,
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

    /// Whole if the replica has jumped to a snapshot in between, or has cleared removed keys away.
    pub fn between(earlier: Arc<View>, view: Arc<View>, key_prefix: Arc<str>) -> Self {
        Self {
            earlier: Some(earlier).filter(|earlier| earlier.values.lineage() == view.values.lineage()),
            view,
            key_prefix,
        }
    }

    /// Lets go of the earlier view, and returns what the next step needs.
    pub fn finish(self) -> (Arc<View>, Arc<str>) {
        (self.view, self.key_prefix)
    }

    pub fn oldest_view(&self) -> &View {
        self.earlier.as_ref().unwrap_or(&self.view)
    }

    pub fn id(&self) -> StepId {
        let offsets = (self.earlier.as_ref().map(|earlier| earlier.offset), self.view.offset);
        StepId { lineage: self.view.values.lineage(), offsets, key_prefix: Arc::clone(&self.key_prefix) }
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

    fn earlier_values(&self) -> Option<&FrozenValues> {
        self.earlier.as_ref().map(|earlier| &earlier.values)
    }

    fn encode(&self, from: usize) -> EncodedPage {
        let mut writer = PageWriter::default();
        let filled = self.view.values.try_for_changes(self.earlier_values(), from, |position, key, value| {
            if key.starts_with(&*self.key_prefix) {
                if writer.is_full() {
                    return Err(position);
                }
                writer.push(key, value);
            }
            Ok(())
        });
        let next = filled.err();
        EncodedPage { frame: writer.finish(self.view.offset, self.earlier.is_none(), next.is_none()), next }
    }
}

#[cfg(test)]
mod tests {
    use kafkatable::{Kind, Op, Xid, grpc, wire::Page};
    use prost::Message;

    use super::*;

    fn run(table: &mut Table, key: &str, op: Op<&str>) -> Arc<View> {
        table.apply(table.offset() + 1, &Xid::fresh().request(key, op).to_record());
        Arc::new(View::of(table))
    }

    fn pages(step: &Step) -> Vec<Page> {
        let encoded = std::iter::successors(Some(step.encode(0)), |page| Some(step.encode(page.next?)));
        encoded.map(|page| Page::decode(grpc::unframe(page.frame).unwrap()).unwrap()).collect()
    }

    #[test]
    fn a_step_is_whole_only_across_a_jump() {
        let [mut table, mut loaded] = [(); 2].map(|()| Table::new(Kind::Counters));
        let earlier = run(&mut table, "a", Op::Inc(1));
        run(&mut loaded, "a", Op::Inc(1));
        for (mut table, whole, keys) in [(table, false, &["b"][..]), (loaded, true, &["a", "b"])] {
            let step = Step::between(Arc::clone(&earlier), run(&mut table, "b", Op::Inc(1)), "".into());
            let page = pages(&step).remove(0);
            assert!(page.whole == whole && page.keys == keys && page.last, "{page:?}");
        }
    }

    #[test]
    fn a_removed_key_is_a_change_and_no_part_of_a_whole_state() {
        let mut table = Table::new(Kind::Strings);
        run(&mut table, "kept", Op::Set(""));
        let earlier = run(&mut table, "gone", Op::Set("x"));
        let view = run(&mut table, "gone", Op::Remove);
        let change = pages(&Step::between(earlier, Arc::clone(&view), "".into())).remove(0);
        assert!(change.keys.is_empty() && change.removed == ["gone"], "{change:?}");
        let whole = pages(&Step::whole(view, "".into())).remove(0);
        assert!(whole.keys == ["kept"] && whole.texts == [""] && whole.removed.is_empty(), "{whole:?}");
    }

    #[test]
    fn pages_are_small_and_hold_each_key_once() {
        let mut table = Table::new(Kind::Counters);
        let keys: Vec<_> = (0..50).map(|number| format!("{number:060000}")).collect();
        let views: Vec<_> = keys.iter().map(|key| run(&mut table, key, Op::Inc(1))).collect();
        let pages = pages(&Step::whole(Arc::clone(&views[49]), "0".into()));
        assert!(pages.iter().all(|page| page.encoded_len() < 1 << 20));
        assert_eq!(pages.iter().position(|page| page.last), Some(pages.len() - 1));
        assert!(pages.into_iter().flat_map(|page| page.keys).eq(keys));
    }
}
