//! `exactly-once`: no duplicate is applied again.
//!
//! A duplicate that is applied again shows as a wrong answer or a wrong state, and `explain` then traces that to the
//! duplicate. This module counts the duplicates for which that could happen: those after which a value was compared.

use crate::{
    model::Effect,
    pairing::{Pairing, Placed},
};

#[derive(Default)]
pub struct Duplicates {
    /// By key, the offsets of the duplicate writes since an answer last showed its value.
    untested: foldhash::HashMap<Option<u32>, Vec<i64>>,
    tested: u64,
}

impl Duplicates {
    /// `placed_here` are the operations of the history that this record has given their position.
    #[inline]
    pub fn record(&mut self, pairing: &Pairing<'_>, offset: i64, effect: Effect, placed_here: &[Placed]) {
        if effect.outcome.is_none() && !effect.op.is_read() {
            return self.untested.entry(effect.key).or_default().push(offset);
        }
        let (history, ran) = (pairing.history, placed_here.first().filter(|it| pairing.standing(it.operation).ran()));
        let shows_value =
            |placed: &Placed| history.answers(history.attempts(placed.operation)).any(|(_, it)| it.value.is_some());
        if self.untested.contains_key(&effect.key) && ran.is_some_and(shows_value) {
            self.tested += self.untested.remove(&effect.key).map_or(0, |offsets| offsets.len() as u64);
        }
    }

    /// `last_state` is the offset of the last snapshot or state that was compared.
    pub fn tested(&self, last_state: Option<i64>) -> u64 {
        self.tested + self.untested.values().flatten().filter(|&&offset| Some(offset) <= last_state).count() as u64
    }
}
