//! An update as the difference of two views, encoded a page at a time.

use std::{ops::Deref, sync::Arc};

use kafkatable_machine::{EncodedPage, Lineage, View};
use tokio_util::sync::CancellationToken;

/// Up to here a page takes about as long to encode as to hand to another thread and back.
const INLINE_ENTRIES_MAX: usize = 16_384;

/// A view that a reader holds on to.
pub struct HeldView {
    view: View,
    /// Cancelled when the view keeps too much memory alive, and its readers have to let go of it.
    pub expired: CancellationToken,
}

impl HeldView {
    pub fn new(view: View) -> Arc<Self> {
        Arc::new(Self { view, expired: CancellationToken::new() })
    }
}

impl Deref for HeldView {
    type Target = View;

    fn deref(&self) -> &View {
        &self.view
    }
}

/// What takes a reader to a view: from an earlier one, or from nothing.
#[derive(Clone)]
pub struct Update {
    earlier: Option<Arc<HeldView>>,
    view: Arc<HeldView>,
    key_prefix: Arc<str>,
}

/// Updates with the same id have the same pages.
#[derive(PartialEq)]
pub struct UpdateId {
    lineage: Lineage,
    offsets: (Option<i64>, i64),
    key_prefix: Arc<str>,
}

impl Update {
    pub fn whole(view: Arc<HeldView>, key_prefix: Arc<str>) -> Self {
        Self { earlier: None, view, key_prefix }
    }

    /// It lets go of an earlier view that cannot be compared.
    pub fn between(earlier: Arc<HeldView>, view: Arc<HeldView>, key_prefix: Arc<str>) -> Self {
        Self { earlier: Some(earlier).filter(|earlier| earlier.lineage() == view.lineage()), view, key_prefix }
    }

    /// Lets go of the earlier view, and returns what the next update needs.
    pub fn finish(self) -> (Arc<HeldView>, Arc<str>) {
        (self.view, self.key_prefix)
    }

    pub fn oldest_view(&self) -> &HeldView {
        self.earlier.as_ref().unwrap_or(&self.view)
    }

    pub fn id(&self) -> UpdateId {
        let offsets = (self.earlier().map(View::offset), self.view.offset());
        UpdateId { lineage: self.view.lineage().clone(), offsets, key_prefix: Arc::clone(&self.key_prefix) }
    }

    /// The page that begins at position `from`. Long work is kept off the threads that serve calls.
    pub async fn page(&self, from: usize) -> EncodedPage {
        if self.view.entries_to_compare(self.earlier(), from) <= INLINE_ENTRIES_MAX {
            return self.encode(from);
        }
        let update = self.clone();
        // That fails only while the runtime shuts down.
        tokio::task::spawn_blocking(move || update.encode(from)).await.unwrap_or_else(|_| self.encode(from))
    }

    fn earlier(&self) -> Option<&View> {
        self.earlier.as_ref().map(|earlier| &earlier.view)
    }

    fn encode(&self, from: usize) -> EncodedPage {
        self.view.page(self.earlier(), &self.key_prefix, from)
    }
}
