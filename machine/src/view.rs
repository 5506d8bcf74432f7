//! The keys as of one offset, and the pages that take a watcher or a scan to them.

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use kafkatable_protocol::page::PageWriter;

use crate::{Lineage, Table, table::FrozenValues};

/// Later records do not change it. It costs nothing at first, and then the pages that the table replaces.
pub struct View {
    offset: i64,
    values: FrozenValues,
}

#[derive(Clone)]
pub struct EncodedPage {
    /// A gRPC message, with its prefix.
    pub frame: Bytes,
    /// The position in the table where the next page begins, unless this is the last.
    pub next: Option<usize>,
}

impl EncodedPage {
    /// Tells a watcher at `offset` that the replica is still there.
    pub fn heartbeat(offset: i64) -> Self {
        Self { frame: PageWriter::default().finish(offset, false, true), next: None }
    }
}

impl View {
    pub fn of(table: &Table) -> Self {
        Self { offset: table.offset(), values: table.freeze_values() }
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// It changes when the replica jumps to a snapshot, or clears removed keys away.
    pub fn lineage(&self) -> &Lineage {
        self.values.lineage()
    }

    /// `None` for a table of strings.
    pub fn counters(&self) -> Option<impl Iterator<Item = (&str, &i32)>> {
        Some(self.values.counters()?.iter())
    }

    /// The page that begins at position `from`, of the update since `earlier`. The update is whole if there is no
    /// earlier view, or if that is of another lineage.
    pub fn page(&self, earlier: Option<&Self>, key_prefix: &str, from: usize) -> EncodedPage {
        let (earlier, mut writer) = (self.comparable(earlier), PageWriter::default());
        let filled = self.values.try_for_changes(earlier, from, |position, key, value| {
            if key.starts_with(key_prefix) {
                if writer.is_full() {
                    return Err(position);
                }
                writer.push(key, value);
            }
            Ok(())
        });
        let next = filled.err();
        EncodedPage { frame: writer.finish(self.offset, earlier.is_none(), next.is_none()), next }
    }

    /// At most how many entries [`page`](Self::page) has to look at.
    pub fn entries_to_compare(&self, earlier: Option<&Self>, from: usize) -> usize {
        self.values.entries_to_compare(self.comparable(earlier), from)
    }

    /// About how much memory this view has that `newer` does not share.
    pub fn unshared_bytes(&self, newer: &Self) -> usize {
        let (related, has_counters) = (self.comparable(Some(newer)), self.values.counters().is_some());
        let entry_bytes = if has_counters { size_of::<i32>() } else { size_of::<Arc<str>>() };
        let mut bytes = self.values.entries_to_compare(related, 0) * entry_bytes;
        if !has_counters || related.is_none() {
            let Ok(()) = self.values.try_for_changes(related, 0, |_, key, value| {
                bytes += value.text().map_or(0, str::len) + related.map_or(key.len(), |_| 0);
                Ok::<_, Infallible>(())
            });
        }
        bytes
    }

    fn comparable<'a>(&self, other: Option<&'a Self>) -> Option<&'a FrozenValues> {
        other.filter(|other| other.lineage() == self.lineage()).map(|other| &other.values)
    }
}

#[cfg(test)]
mod tests {
    use kafkatable_protocol::{Kind, Op, Xid, frame::unframe, wire::Page};
    use prost::Message;

    use super::*;

    fn run(table: &mut Table, key: &str, op: Op<&str>) -> View {
        table.replay(table.next_offset(), &Xid::fresh().request(key, op).to_record());
        View::of(table)
    }

    fn pages(view: &View, earlier: Option<&View>, key_prefix: &str) -> Vec<Page> {
        let page = |from| view.page(earlier, key_prefix, from);
        let encoded = std::iter::successors(Some(page(0)), |last| last.next.map(page));
        encoded.map(|page| Page::decode(unframe(page.frame).unwrap()).unwrap()).collect()
    }

    #[test]
    fn an_update_is_whole_only_across_a_jump() {
        let [mut table, mut loaded] = [(); 2].map(|()| Table::new(Kind::Counters));
        let earlier = run(&mut table, "a", Op::Inc(1));
        run(&mut loaded, "a", Op::Inc(1));
        for (mut table, whole, keys) in [(table, false, &["b"][..]), (loaded, true, &["a", "b"])] {
            let page = pages(&run(&mut table, "b", Op::Inc(1)), Some(&earlier), "").remove(0);
            assert!(page.whole == whole && page.keys == keys && page.last, "{page:?}");
        }
    }

    #[test]
    fn a_removed_key_is_a_change_and_no_part_of_a_whole_state() {
        let mut table = Table::new(Kind::Strings);
        run(&mut table, "kept", Op::Set(""));
        let earlier = run(&mut table, "gone", Op::Set("x"));
        let view = run(&mut table, "gone", Op::Remove);
        let change = pages(&view, Some(&earlier), "").remove(0);
        assert!(change.keys.is_empty() && change.removed == ["gone"], "{change:?}");
        let whole = pages(&view, None, "").remove(0);
        assert!(whole.keys == ["kept"] && whole.texts == [""] && whole.removed.is_empty(), "{whole:?}");
    }

    #[test]
    fn pages_are_small_and_hold_each_key_once() {
        let mut table = Table::new(Kind::Counters);
        let keys: Vec<_> = (0..50).map(|number| format!("{number:060000}")).collect();
        let views: Vec<_> = keys.iter().map(|key| run(&mut table, key, Op::Inc(1))).collect();
        let pages = pages(&views[49], None, "0");
        assert!(pages.iter().all(|page| page.encoded_len() < 1 << 20));
        assert_eq!(pages.iter().position(|page| page.last), Some(pages.len() - 1));
        assert!(pages.into_iter().flat_map(|page| page.keys).eq(keys));
    }

    #[test]
    fn a_view_is_charged_for_what_the_table_has_replaced() {
        let mut counters = Table::new(Kind::Counters);
        run(&mut counters, "one", Op::Inc(1));
        let (view, newer) = (run(&mut counters, "two", Op::Inc(1)), run(&mut counters, "one", Op::Inc(1)));
        let unrelated = View::of(&Table::new(Kind::Counters));
        assert_eq!([&view, &newer, &unrelated].map(|newer| view.unshared_bytes(newer)), [0, 2 * 4, 2 * (4 + 3)]);
        assert_eq!([None, Some(&view)].map(|earlier| view.entries_to_compare(earlier, 0)), [2, 0]);
        assert!(newer.counters().unwrap().eq([("one", &2), ("two", &1)]));

        let mut strings = Table::new(Kind::Strings);
        run(&mut strings, "kept", Op::Set("stays"));
        let (view, newer) = (run(&mut strings, "key", Op::Set("replaced")), run(&mut strings, "key", Op::Set("")));
        assert_eq!(view.unshared_bytes(&newer), 2 * 16 + "replaced".len());
    }
}
