//! A request to either kind of table, and its form in the log.

use std::sync::Arc;

use kafkatable::{
    Kind,
    wire::{
        ClientXid, GetRequest, IncRequest, LookupRequest, PublishedItem, RemoveRequest, SetRequest, StringItem,
        published_item::Item as CounterCall, string_item::Item as StringCall,
    },
};
use prost::{DecodeError, Message};

#[derive(Clone)]
pub enum Op {
    Inc(i32),
    Get,
    Set(Arc<str>),
    Lookup,
    Remove,
}

#[derive(Clone)]
pub struct Request {
    pub xid: ClientXid,
    pub key: String,
    pub op: Op,
}

impl From<CounterCall> for Request {
    fn from(call: CounterCall) -> Self {
        match call {
            CounterCall::Inc(inc) => Self::new(inc.xid, inc.key, Op::Inc(inc.inc_value)),
            CounterCall::Get(get) => Self::new(get.xid, get.key, Op::Get),
        }
    }
}

impl From<StringCall> for Request {
    fn from(call: StringCall) -> Self {
        match call {
            StringCall::Set(set) => Self::new(set.xid, set.key, Op::Set(set.value.into())),
            StringCall::Lookup(lookup) => Self::new(lookup.xid, lookup.key, Op::Lookup),
            StringCall::Remove(remove) => Self::new(remove.xid, remove.key, Op::Remove),
        }
    }
}

impl Request {
    fn new(xid: Option<ClientXid>, key: String, op: Op) -> Self {
        Self { xid: xid.unwrap_or_default(), key, op }
    }

    pub fn is_write(&self) -> bool {
        !matches!(self.op, Op::Get | Op::Lookup)
    }

    /// `None` if the record has no item for this kind of table.
    pub fn from_record(kind: Kind, record: &[u8]) -> Result<Option<Self>, DecodeError> {
        Ok(match kind {
            Kind::Counters => PublishedItem::decode(record)?.item.map(Self::from),
            Kind::Strings => StringItem::decode(record)?.item.map(Self::from),
        })
    }

    pub fn to_record(&self) -> Vec<u8> {
        let (xid, key) = (Some(self.xid.clone()), self.key.clone());
        let of_counters = |call| PublishedItem { item: Some(call) }.encode_to_vec();
        let of_strings = |call| StringItem { item: Some(call) }.encode_to_vec();
        match &self.op {
            &Op::Inc(inc_value) => of_counters(CounterCall::Inc(IncRequest { key, inc_value, xid })),
            Op::Get => of_counters(CounterCall::Get(GetRequest { key, xid })),
            Op::Set(text) => of_strings(StringCall::Set(SetRequest { key, value: text.to_string(), xid })),
            Op::Lookup => of_strings(StringCall::Lookup(LookupRequest { key, xid })),
            Op::Remove => of_strings(StringCall::Remove(RemoveRequest { key, xid })),
        }
    }
}
