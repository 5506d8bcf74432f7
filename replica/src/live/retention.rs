//! Bounds the memory that readers keep alive by holding old views.
//!
//! A view costs nothing at first. As the table moves on, it alone keeps the pages and strings that have been replaced,
//! and that can grow to a whole copy of the table. The costliest view is always allowed, so that any table can be
//! scanned under writes. The others share a limit, and the oldest have to go first.

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;

use super::View;
use crate::{limits::Limit, shared::Shared};

const RETAINED_MAX_BYTES: usize = 128 << 20;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// The views that were handed out since the last check, oldest first.
#[derive(Default)]
pub struct NewViews(Mutex<Vec<Weak<View>>>);

impl Shared {
    /// A view of the present, for a reader that lets go of it when it expires.
    pub fn expiring_view(&self) -> Arc<View> {
        let view = Arc::new(self.view());
        self.feed.new_views.0.lock().push(Arc::downgrade(&view));
        view
    }
}

pub async fn expire_old_views(shared: Arc<Shared>) {
    let mut old = Vec::<Weak<View>>::new();
    loop {
        old.append(&mut shared.feed.new_views.0.lock());
        tokio::time::sleep(CHECK_INTERVAL).await;
        old.retain(|view| view.strong_count() > 0);
        if old.len() < 2 {
            continue;
        }
        let (views, shared): (Vec<_>, _) = (old.iter().filter_map(Weak::upgrade).collect(), Arc::clone(&shared));
        let check = move || {
            let excess = count_excess(&views, &shared.view(), RETAINED_MAX_BYTES);
            if excess > 0 {
                shared.metrics.limit_hits.record(Limit::OldViews, None);
            }
            views[..excess].iter().for_each(|view| view.expired.cancel());
        };
        _ = tokio::task::spawn_blocking(check).await;
    }
}

/// How many of the oldest `views` do not fit the limit.
fn count_excess(views: &[Arc<View>], present: &View, limit_bytes: usize) -> usize {
    let (mut newer, mut sum, mut largest) = (present, 0, 0);
    for (place, view) in views.iter().enumerate().rev() {
        let bytes = unshared_bytes(view, newer);
        (newer, sum, largest) = (view, sum + bytes, largest.max(bytes));
        if sum - largest > limit_bytes {
            return place + 1;
        }
    }
    0
}

/// About how much memory `view` has that `newer` does not share.
fn unshared_bytes(view: &View, newer: &View) -> usize {
    let related = Some(&newer.values).filter(|newer| newer.lineage() == view.values.lineage());
    let entries = view.values.entries_to_compare(related, 0);
    let mut bytes = entries * if view.values.counters().is_some() { size_of::<i32>() } else { size_of::<Arc<str>>() };
    if view.values.counters().is_none() || related.is_none() {
        let Ok(()) = view.values.try_for_changes(related, 0, |_, key, value| {
            bytes += value.text().map_or(0, str::len) + related.map_or(key.len(), |_| 0);
            Ok::<_, Infallible>(())
        });
    }
    bytes
}

#[cfg(test)]
mod tests {
    use kafkatable::{Kind, Op, Xid};

    use super::*;
    use crate::table::Table;

    /// A view after each of six sets of 1,000 bytes.
    fn views(key: impl Fn(i64) -> String) -> Vec<Arc<View>> {
        let (mut table, value) = (Table::new(Kind::Strings), "x".repeat(1000));
        let set = |offset| {
            table.apply(offset, &Xid::fresh().request(&key(offset), Op::Set(&value)).to_record());
            Arc::new(View::of(&table))
        };
        (0..6).map(set).collect()
    }

    #[test]
    fn the_oldest_views_go_when_replaced_strings_pass_the_limit() {
        let views = views(|_| "same".to_owned());
        assert_eq!([0, 2500, 5000].map(|limit| count_excess(&views[..5], &views[5], limit)), [4, 2, 0]);
    }

    #[test]
    fn strings_that_the_table_still_holds_are_not_counted() {
        let views = views(|offset| offset.to_string());
        assert_eq!(count_excess(&views[..5], &views[5], 500), 0);
    }
}
