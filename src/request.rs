//! A request and its answer, as calls, the log and histories all see them.

use std::{fmt, str::FromStr};

use crate::{
    protobuf::{self, Fields, Malformed, Value},
    text::Quoted,
    wire::{GetResponse, IncResponse, Outcome},
};

/// What a request does to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Op {
    Get,
    Inc(i32),
}

/// One request, borrowed from a call, a record or a history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    pub client: &'a str,
    pub counter: i32,
    pub key: &'a str,
    pub op: Op,
}

impl<'a> Request<'a> {
    /// Reads a record of the operations topic. `None` if it is undecodable or has no item.
    #[inline]
    pub fn from_record(record: &'a [u8]) -> Option<Self> {
        let mut request: Option<Self> = None;
        let mut fields = Fields(record);
        while let Some(field) = fields.next().ok()? {
            let (number @ (1 | 2), Value::Bytes(body)) = field else { continue };
            let op = if number == 1 { Op::Inc(0) } else { Op::Get };
            // In a oneof, the same member twice is merged and another member replaces it.
            let mut item = request.filter(|earlier| (earlier.op == Op::Get) == (op == Op::Get)).unwrap_or(Self {
                client: "",
                counter: 0,
                key: "",
                op,
            });
            item.merge(body).ok()?;
            request = Some(item);
        }
        request
    }

    /// Reads a `GetRequest` if `kind` is a get, and else an `IncRequest`.
    #[inline]
    pub fn from_message(kind: Op, message: &'a [u8]) -> Result<Self, Malformed> {
        let mut request =
            Self { client: "", counter: 0, key: "", op: if kind == Op::Get { Op::Get } else { Op::Inc(0) } };
        request.merge(message).map(|()| request)
    }

    #[inline]
    fn merge(&mut self, body: &'a [u8]) -> Result<(), Malformed> {
        let mut xid = (self.client, self.counter);
        let mut fields = Fields(body);
        while let Some(field) = fields.next()? {
            match (self.op, field) {
                (_, (1, Value::Bytes(key))) => self.key = protobuf::text(key)?,
                (Op::Inc(_), (2, Value::Varint(amount))) => self.op = Op::Inc(amount as i32),
                (Op::Inc(_), (3, Value::Bytes(bytes))) | (Op::Get, (2, Value::Bytes(bytes))) => {
                    protobuf::merge_pair(bytes, &mut xid)?;
                }
                _ => {}
            }
        }
        (self.client, self.counter) = xid;
        Ok(())
    }

    /// The request as a record of the operations topic.
    pub fn to_record(&self) -> Vec<u8> {
        let mut record = Vec::with_capacity(protobuf::delimited_len(self.message_len()));
        protobuf::put_header(&mut record, if self.op == Op::Get { 2 } else { 1 }, self.message_len());
        self.put_message(&mut record);
        record
    }

    /// Writes the request as an `IncRequest` or a `GetRequest`.
    pub(crate) fn put_message(&self, out: &mut Vec<u8>) {
        protobuf::put_text(out, 1, self.key);
        if let Op::Inc(amount) = self.op {
            protobuf::put_int(out, 2, amount.into());
        }
        protobuf::put_pair(out, if self.op == Op::Get { 2 } else { 3 }, self.client, self.counter);
    }

    pub(crate) fn message_len(&self) -> usize {
        let amount = match self.op {
            Op::Get => 0,
            Op::Inc(amount) => protobuf::int_len(amount.into()),
        };
        let xid = protobuf::delimited_len(protobuf::pair_len(self.client, self.counter));
        protobuf::delimited_len(self.key.len()) + amount + xid
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.op {
            Op::Get => write!(f, "get {}", Quoted(self.key))?,
            Op::Inc(amount) => write!(f, "inc {} {amount:+}", Quoted(self.key))?,
        }
        write!(f, " by {}:{}", Quoted(self.client), self.counter)
    }
}

/// What a replica said. A field that it left out claims nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Answer {
    pub outcome: Outcome,
    pub value: Option<i32>,
    pub offset: Option<i64>,
}

impl From<IncResponse> for Answer {
    fn from(response: IncResponse) -> Self {
        Self { outcome: response.outcome(), value: response.value, offset: response.offset }
    }
}

impl From<GetResponse> for Answer {
    fn from(response: GetResponse) -> Self {
        Self { outcome: Outcome::Unspecified, value: Some(response.value), offset: response.offset }
    }
}

impl From<Answer> for IncResponse {
    fn from(answer: Answer) -> Self {
        Self { outcome: answer.outcome.into(), value: answer.value, offset: answer.offset }
    }
}

impl From<Answer> for GetResponse {
    fn from(answer: Answer) -> Self {
        Self { value: answer.value.unwrap_or(0), offset: answer.offset }
    }
}

/// A client id and one of its counters: the name of a request. Written `CLIENT:COUNTER`.
///
/// ```
/// let xid: kafkatable::Xid = "till:7:-3".parse().unwrap();
/// assert_eq!((xid.client.as_str(), xid.counter), ("till:7", -3));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xid {
    pub client: String,
    pub counter: i32,
}

impl Xid {
    /// The first xid of a client that no table has seen.
    pub fn fresh() -> Self {
        Self { client: format!("{:024x}", rand::random::<u128>() >> 32), counter: 1 }
    }

    /// Moves on to the next request. A counter never wraps: after the last one comes a fresh client.
    pub fn advance(&mut self) {
        match self.counter.checked_add(1) {
            Some(counter) => self.counter = counter,
            None => *self = Self::fresh(),
        }
    }

    pub fn request<'a>(&'a self, key: &'a str, op: Op) -> Request<'a> {
        Request { client: &self.client, counter: self.counter, key, op }
    }
}

impl FromStr for Xid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (client, counter) = text.rsplit_once(':').ok_or("an xid is written CLIENT:COUNTER")?;
        let counter = counter.parse().map_err(|_| "the counter must be a whole number that fits 32 bits")?;
        Ok(Self { client: client.to_owned(), counter })
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.client, self.counter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use prost::Message;

    use super::*;
    use crate::wire::{PublishedItem, published_item::Item};

    /// What the generated decoder makes of a record.
    fn by_prost(item: &PublishedItem) -> Option<Request<'_>> {
        let (key, op, xid) = match item.item.as_ref()? {
            Item::Inc(inc) => (&inc.key, Op::Inc(inc.inc_value), &inc.xid),
            Item::Get(get) => (&get.key, Op::Get, &get.xid),
        };
        let (client, counter) = xid.as_ref().map_or(("", 0), |xid| (xid.clientid.as_str(), xid.counter));
        Some(Request { client, counter, key, op })
    }

    fn record() -> impl Strategy<Value = Vec<u8>> {
        (".{0,6}", any::<i32>(), ".{0,80}", any::<Option<i32>>()).prop_map(|(client, counter, key, amount)| {
            let request = Request { client: &client, counter, key: &key, op: amount.map_or(Op::Get, Op::Inc) };
            let record = request.to_record();
            assert_eq!(by_prost(&PublishedItem::decode(&*record).unwrap()), Some(request));
            record
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn whatever_prost_decodes_reads_the_same(
            records in prop::collection::vec(record(), 1..3),
            change in any::<Option<(prop::sample::Index, u8)>>(),
        ) {
            let mut bytes = records.concat();
            if let Some((index, byte)) = change {
                *index.get_mut(&mut bytes) = byte;
            }
            let ours = Request::from_record(&bytes);
            if let Ok(item) = PublishedItem::decode(&*bytes) {
                prop_assert_eq!(ours, by_prost(&item));
            }
        }
    }

    #[test]
    fn a_known_field_of_another_wire_type_is_skipped_as_java_does() {
        let request = Request::from_record(b"\x0a\x07\x0a\x01k\x08\x01\x10\x05");
        assert_eq!(request, Some(Request { client: "", counter: 0, key: "k", op: Op::Inc(5) }));
    }

    #[test]
    fn junk_is_no_request() {
        for junk in [&b""[..], b"\xff\xff", b"\x0a\x05\x0a", b"\x0a\x03\x0a\x01\xff", b"\x18\x01", &[0x1b; 5000]] {
            assert_eq!(Request::from_record(junk), None);
        }
    }

    #[test]
    fn after_its_last_counter_a_client_takes_a_new_id() {
        let mut xid = Xid { client: "old".into(), counter: i32::MAX };
        xid.advance();
        assert_ne!(xid.client, "old");
    }
}
