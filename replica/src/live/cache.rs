//! The pages that were encoded last, so that watchers who get the same update pay for it once.

use std::{collections::VecDeque, sync::Arc};

use kafkatable_machine::EncodedPage;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::update::{Update, UpdateId};

/// About 16 MiB if all are full, and 50 MiB with the longest values.
const PAGES_MAX: usize = 64;

/// Empty while the first watcher who asked is encoding it.
type Slot = Arc<OnceCell<EncodedPage>>;

/// Newest first. It holds no view, so it makes the follower copy nothing.
#[derive(Default)]
pub struct PageCache(Mutex<VecDeque<((usize, UpdateId), Slot)>>);

impl PageCache {
    /// The page of `update` that begins at position `from`, and whether it was encoded for this caller.
    pub async fn get(&self, update: &Update, from: usize) -> (EncodedPage, bool) {
        let (slot, mut is_new) = (self.slot((from, update.id())), false);
        let encode = || {
            is_new = true;
            update.page(from)
        };
        let page = slot.get_or_init(encode).await.clone();
        (page, is_new)
    }

    fn slot(&self, id: (usize, UpdateId)) -> Slot {
        let mut slots = self.0.lock();
        if let Some((_, slot)) = slots.iter().find(|(known, _)| *known == id) {
            return Arc::clone(slot);
        }
        let slot = Slot::default();
        slots.truncate(PAGES_MAX - 1);
        slots.push_front((id, Arc::clone(&slot)));
        slot
    }
}
