//! The table, and what a request does to it.

use std::collections::HashMap;

use kafkatable::wire::{ClientXid, GetRequest, IncRequest, PublishedItem, published_item::Item};
use prost::Message;

use crate::bug::Bug;

pub struct Request {
    pub xid: ClientXid,
    pub key: String,
    /// `None` for a get.
    pub amount: Option<i32>,
}

impl From<Item> for Request {
    fn from(item: Item) -> Self {
        let (xid, key, amount) = match item {
            Item::Inc(inc) => (inc.xid, inc.key, Some(inc.inc_value)),
            Item::Get(get) => (get.xid, get.key, None),
        };
        Self { xid: xid.unwrap_or_default(), key, amount }
    }
}

impl Request {
    pub fn to_record(&self) -> Vec<u8> {
        let (xid, key) = (Some(self.xid.clone()), self.key.clone());
        let item = match self.amount {
            Some(inc_value) => Item::Inc(IncRequest { key, inc_value, xid }),
            None => Item::Get(GetRequest { key, xid }),
        };
        PublishedItem { item: Some(item) }.encode_to_vec()
    }
}

#[derive(Clone)]
pub struct State {
    pub table: HashMap<String, i32>,
    pub counters: HashMap<String, i32>,
    /// The last offset that was applied.
    pub offset: i64,
}

impl State {
    pub fn empty_at(offset: i64) -> Self {
        Self { table: HashMap::new(), counters: HashMap::new(), offset }
    }

    pub fn value(&self, key: &str) -> i32 {
        self.table.get(key).copied().unwrap_or(0)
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
        let keeps_counter = match request.amount.map(|amount| add(self.value(&request.key), amount, bug)) {
            Some(Some(sum)) => {
                self.table.insert(request.key.clone(), sum);
                false
            }
            Some(None) => bug == Some(Bug::RefusalKeepsCounter),
            None => bug == Some(Bug::GetKeepsCounter),
        };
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
