//! Infers a table's X from its snapshots.

use std::{collections::BTreeMap, num::NonZeroU32};

/// Each snapshot votes for the X that it states, or else for the one that its two offsets imply. A few that are
/// mislabelled are outvoted.
///
/// ```
/// let mut votes = kafkatable_protocol::snapshot::EveryVotes::default();
/// [(10, 1), (24, 2), (30, 3)].into_iter().for_each(|(offset, entry)| votes.add(offset, entry, None));
/// assert_eq!(votes.winner().unwrap().get(), 10);
/// ```
#[derive(Default)]
pub struct EveryVotes(BTreeMap<NonZeroU32, usize>);

impl EveryVotes {
    pub fn add(&mut self, offset: i64, ordering_offset: i64, stated: Option<i64>) {
        let implied = (ordering_offset > 0 && offset % ordering_offset == 0).then(|| offset / ordering_offset);
        if let Some(every) = stated.or(implied).and_then(|every| NonZeroU32::new(every.try_into().ok()?)) {
            *self.0.entry(every).or_default() += 1;
        }
    }

    /// On a tie, the smallest.
    pub fn winner(self) -> Option<NonZeroU32> {
        self.0.into_iter().rev().max_by_key(|&(_, votes)| votes).map(|(every, _)| every)
    }
}
