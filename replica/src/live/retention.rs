//! Bounds the memory that readers keep alive by holding old views.
//!
//! A view costs nothing at first. As the table moves on, it alone keeps the pages and strings that have been replaced,
//! and that can grow to a whole copy of the table. The costliest view is always allowed, so that any table can be
//! scanned under writes. The others share a limit, and the oldest have to go first.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use kafkatable_machine::{Machine, View};

use super::HeldView;
use crate::{limits::Limit, shared::Shared};

const RETAINED_MAX_BYTES: usize = 128 << 20;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub async fn expire_old_views(shared: Arc<Shared>) {
    let mut old = Vec::<Weak<HeldView>>::new();
    loop {
        old.extend(shared.feed.take_new_views());
        tokio::time::sleep(CHECK_INTERVAL).await;
        old.retain(|view| view.strong_count() > 0);
        if old.len() < 2 {
            continue;
        }
        let (views, shared): (Vec<_>, _) = (old.iter().filter_map(Weak::upgrade).collect(), Arc::clone(&shared));
        let check = move || {
            let excess = count_excess(&views, &shared.driver.inspect(Machine::view), RETAINED_MAX_BYTES);
            if excess > 0 {
                shared.metrics.limit_hits.record(Limit::OldViews, None);
            }
            views[..excess].iter().for_each(|view| view.expired.cancel());
        };
        _ = tokio::task::spawn_blocking(check).await;
    }
}

/// How many of the oldest `views` do not fit the limit.
fn count_excess(views: &[Arc<HeldView>], present: &View, limit_bytes: usize) -> usize {
    let (mut newer, mut sum, mut largest) = (present, 0, 0);
    for (place, view) in views.iter().enumerate().rev() {
        let bytes = view.unshared_bytes(newer);
        (newer, sum, largest) = (view, sum + bytes, largest.max(bytes));
        if sum - largest > limit_bytes {
            return place + 1;
        }
    }
    0
}

#[cfg(test)]
mod tests {
    use kafkatable::{Kind, Op, Xid};

    use kafkatable_machine::Table;

    use super::*;

    /// A view after each of six sets of 1,000 bytes.
    fn views(key: impl Fn(i64) -> String) -> Vec<Arc<HeldView>> {
        let (mut table, value) = (Table::new(Kind::Strings), "x".repeat(1000));
        let set = |offset| {
            table.replay(offset, &Xid::fresh().request(&key(offset), Op::Set(&value)).to_record());
            HeldView::new(View::of(&table))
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
