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
        match self.counters.get(&xid.clientid) {
            Some(&last) if bug == Some(Bug::EqualCounterIsNew) => xid.counter < last,
            Some(&last) => xid.counter <= last,
            None if bug == Some(Bug::UnknownClientIsAtZero) => xid.counter <= 0,
            None => false,
        }
    }

    /// Runs a request that is not a duplicate.
    pub fn run(&mut self, request: &Request, bug: Option<Bug>) {
        let key = &request.key;
        let mut keeps_counter = false;
        match &request.op {
            Op::Inc(amount) => match add(self.table.get(key).and_then(Value::count).unwrap_or(0), *amount, bug) {
                Some(sum) => _ = self.table.insert(key.clone(), Value::Count(sum)),
                None => keeps_counter = bug == Some(Bug::RefusalKeepsCounter),
            },
            Op::Set(text) => _ = self.table.insert(key.clone(), Value::Text(Arc::clone(text))),
            Op::Remove => _ = self.table.remove(key),
            Op::Get | Op::Lookup => keeps_counter = bug == Some(Bug::GetKeepsCounter),
        }
        if !keeps_counter {
            self.counters.insert(request.xid.clientid.clone(), request.xid.counter);
        }
    }
}

/// `None` if the inc is refused.
fn add(value: i32, amount: i32, bug: Option<Bug>) -> Option<i32> {
    match value.checked_add(amount) {
        None if amount > 0 && bug == Some(Bug::WrapsOnOverflow) => Some(value.wrapping_add(amount)),
        sum if bug == Some(Bug::NoFloorAtZero) => sum,
        sum => sum.filter(|&sum| sum >= 0),
    }
}
