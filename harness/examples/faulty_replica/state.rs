//! The table, and what a request does to it.

use std::{collections::HashMap, sync::Arc};

use kafkatable::wire::ClientXid;

use crate::{
    bug::Bug,
    request::{Op, Request},
};

#[derive(Clone, PartialEq, Eq)]
pub enum Value {
    Count(i32),
    /// Shared, since the whole table is copied for every snapshot and update.
    Text(Arc<str>),
}

impl Value {
    pub fn count(&self) -> Option<i32> {
        if let Self::Count(count) = self { Some(*count) } else { None }
    }

    pub fn text(&self) -> Option<String> {
        if let Self::Text(text) = self { Some(text.to_string()) } else { None }
    }
}

#[derive(Clone)]
pub struct State {
    pub table: HashMap<String, Value>,
    pub counters: HashMap<String, i32>,
    /// The last offset that was applied.
    pub offset: i64,
}

impl State {
    pub fn empty_at(offset: i64) -> Self {
        Self { table: HashMap::new(), counters: HashMap::new(), offset }
    }

    pub fn value(&self, key: &str) -> Option<Value> {
        self.table.get(key).cloned()
    }

    pub fn is_duplicate(&self, xid: &ClientXid, bug: Option<Bug>) -> bool {
        let Some(&last) = self.counters.get(&xid.clientid) else {
            return bug == Some(Bug::UnknownClientIsAtZero) && xid.counter <= 0;
        };
        match bug {
            Some(Bug::EqualCounterIsNew) => xid.counter < last,
            Some(Bug::KnowsOnlyLastXid) => xid.counter == last,
            Some(Bug::RefusesGaps) => Some(xid.counter) != last.checked_add(1),
            Some(Bug::SubtractsCounters) => xid.counter.wrapping_sub(last) <= 0,
            Some(Bug::ComparesCountersAsText) => xid.counter.to_string() <= last.to_string(),
            Some(Bug::ComparesCountersUnsigned) => xid.counter.cast_unsigned() <= last.cast_unsigned(),
            _ => xid.counter <= last,
        }
    }

    /// Runs a request that is not a duplicate. Returns whether it was refused.
    pub fn run(&mut self, request: &Request, bug: Option<Bug>) -> bool {
        let key = &request.key;
        let mut is_refused = false;
        match &request.op {
            Op::Inc(amount) => match add(self.table.get(key).and_then(Value::count), *amount, bug) {
                Some(sum) => _ = self.table.insert(key.clone(), Value::Count(sum)),
                None => is_refused = true,
            },
            Op::Set(text) => _ = self.table.insert(key.clone(), Value::Text(Arc::clone(text))),
            Op::Remove => _ = self.table.remove(key),
            Op::Get | Op::Lookup => {}
        }
        let keeps_counter = match bug {
            Some(Bug::GetKeepsCounter) => !request.is_write(),
            Some(Bug::RefusalKeepsCounter) => is_refused,
            Some(Bug::RemoveKeepsCounter) => matches!(request.op, Op::Remove),
            _ => false,
        };
        if !keeps_counter {
            self.counters.insert(request.xid.clientid.clone(), request.xid.counter);
        }
        is_refused
    }
}

/// `None` if the inc is refused.
fn add(stored: Option<i32>, amount: i32, bug: Option<Bug>) -> Option<i32> {
    let value = stored.unwrap_or(0);
    let sum = value.checked_add(amount);
    let right = sum.filter(|&sum| sum >= 0);
    match bug {
        Some(Bug::NoFloorAtZero) => sum,
        Some(Bug::WrapsOnOverflow) if amount > 0 => Some(value.wrapping_add(amount)),
        Some(Bug::SaturatesAtMaximum) if amount > 0 => Some(value.saturating_add(amount)),
        Some(Bug::StopsAtZero) => sum.map(|sum| sum.max(0)),
        Some(Bug::RefusesExactZero) => right.filter(|&sum| sum > 0),
        Some(Bug::RefusesExactMaximum) => right.filter(|&sum| sum < i32::MAX),
        Some(Bug::SumsInFloats) => right.map(|_| (value as f32 + amount as f32) as i32),
        Some(Bug::NegatesLowestAmount) if amount < 0 => sum.filter(|_| value >= amount.wrapping_neg()),
        Some(Bug::NewKeyTakesAnyAmount) if stored.is_none() => sum,
        _ => right,
    }
}
