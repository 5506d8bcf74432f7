//! A request, as calls, the log and histories all see it.

use std::fmt;

use bytes::Bytes;

use crate::{
    Command, Kind, Method, Op, Position, Xid, XidRef,
    frame::frame,
    protobuf::{self, Fields, Malformed, Payload},
    text::Quoted,
};

/// The client id of the reads that replicas write to the log to prove themselves up to date.
pub const BARRIER_CLIENT: &str = "kafkatable/barrier";

/// One request, borrowed from a call, a record or a history: an [xid](Self::xid) and a [command](Self::command).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    pub client: &'a str,
    pub counter: i32,
    pub key: &'a str,
    pub op: Op<&'a str>,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn xid(&self) -> XidRef<'a> {
        XidRef { client: self.client, counter: self.counter }
    }

    #[inline]
    pub fn command(&self) -> Command<'a> {
        Command { key: self.key, op: self.op }
    }

    /// The requests that the record at `offset` holds for this kind of table, in order. Junk holds none.
    #[inline]
    pub fn all_in(kind: Kind, offset: i64, record: &'a [u8]) -> impl Iterator<Item = (Position, Self)> {
        (0..).zip(Self::from_record(kind, record)).map(move |(index, request)| (Position { offset, index }, request))
    }

    /// Reads a record of the operations topic. `None` if it is undecodable or has no item for this kind of table.
    #[inline]
    pub fn from_record(kind: Kind, record: &'a [u8]) -> Option<Self> {
        let mut request: Option<Self> = None;
        let mut fields = Fields(record);
        while let Some(field) = fields.next().ok()? {
            let (number, Payload::Bytes(body)) = field else { continue };
            let Some(&method) = Method::ALL.get(number as usize - 1).filter(|method| method.kind() == kind) else {
                continue;
            };
            // In a oneof, the same member twice is merged and another member replaces it.
            let mut item = request.filter(|earlier| earlier.op.method() == method).unwrap_or(Self::empty(method));
            item.merge(body).ok()?;
            request = Some(item);
        }
        request
    }

    /// Reads the message of a call.
    #[inline]
    pub fn from_message(method: Method, message: &'a [u8]) -> Result<Self, Malformed> {
        let mut request = Self::empty(method);
        request.merge(message).map(|()| request)
    }

    #[inline]
    fn empty(method: Method) -> Self {
        Self { client: "", counter: 0, key: "", op: Op::new(method, 0, "") }
    }

    /// The xid follows the key and the argument, if there is one.
    #[inline]
    fn xid_field(&self) -> u8 {
        if matches!(self.op, Op::Inc(_) | Op::Set(_)) { 3 } else { 2 }
    }

    #[inline]
    fn merge(&mut self, body: &'a [u8]) -> Result<(), Malformed> {
        let (mut xid, xid_field) = ((self.client, self.counter), self.xid_field().into());
        let mut fields = Fields(body);
        while let Some(field) = fields.next()? {
            match (self.op, field) {
                (_, (1, Payload::Bytes(key))) => self.key = protobuf::text(key)?,
                (_, (number, Payload::Bytes(bytes))) if number == xid_field => protobuf::merge_pair(bytes, &mut xid)?,
                (Op::Inc(_), (2, Payload::Varint(amount))) => self.op = Op::Inc(amount as i32),
                (Op::Set(_), (2, Payload::Bytes(value))) => self.op = Op::Set(protobuf::text(value)?),
                _ => {}
            }
        }
        (self.client, self.counter) = xid;
        Ok(())
    }

    /// The request as a record of the operations topic.
    pub fn to_record(&self) -> Vec<u8> {
        let mut record = Vec::with_capacity(protobuf::delimited_len(self.message_len()));
        protobuf::put_header(&mut record, self.op.method() as u8 + 1, self.message_len());
        self.put_message(&mut record);
        record
    }

    /// The request as the gRPC message of its call, with its prefix.
    #[inline]
    pub fn to_frame(&self) -> Bytes {
        frame(self.message_len(), |out| self.put_message(out))
    }

    fn put_message(&self, out: &mut Vec<u8>) {
        protobuf::put_text(out, 1, self.key);
        match self.op {
            Op::Inc(amount) => protobuf::put_int(out, 2, amount.into()),
            Op::Set(value) => protobuf::put_text(out, 2, value),
            Op::Get | Op::Lookup | Op::Remove => {}
        }
        protobuf::put_pair(out, self.xid_field(), self.client, self.counter);
    }

    /// How long the message of its call is.
    pub fn message_len(&self) -> usize {
        let argument = match self.op {
            Op::Inc(amount) => protobuf::int_len(amount.into()),
            Op::Set(value) => protobuf::delimited_len(value.len()),
            Op::Get | Op::Lookup | Op::Remove => 0,
        };
        let xid = protobuf::delimited_len(protobuf::pair_len(self.client, self.counter));
        protobuf::delimited_len(self.key.len()) + argument + xid
    }
}

impl Xid {
    pub fn request<'a>(&'a self, key: &'a str, op: Op<&'a str>) -> Request<'a> {
        Request { client: &self.client, counter: self.counter, key, op }
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.op.method(), Quoted(self.key))?;
        match self.op {
            Op::Inc(amount) => write!(f, " {amount:+}")?,
            Op::Set(value) => write!(f, " to {}", Quoted(value))?,
            Op::Get | Op::Lookup | Op::Remove => {}
        }
        write!(f, " by {}:{}", Quoted(self.client), self.counter)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};
    use prost::{DecodeError, Message};

    use super::*;
    use crate::wire::{ClientXid, PublishedItem, StringItem, published_item, string_item};

    type Owned = (ClientXid, String, Op);

    fn owned(request: Request<'_>) -> Owned {
        let xid = ClientXid { clientid: request.client.to_owned(), counter: request.counter };
        (xid, request.key.to_owned(), request.op.map(str::to_owned))
    }

    /// What the generated decoder makes of a record.
    fn by_prost(kind: Kind, record: &[u8]) -> Result<Option<Owned>, DecodeError> {
        let item = match kind {
            Kind::Counters => PublishedItem::decode(record)?.item.map(|item| match item {
                published_item::Item::Inc(inc) => (inc.xid, inc.key, Op::Inc(inc.inc_value)),
                published_item::Item::Get(get) => (get.xid, get.key, Op::Get),
            }),
            Kind::Strings => StringItem::decode(record)?.item.map(|item| match item {
                string_item::Item::Set(set) => (set.xid, set.key, Op::Set(set.value)),
                string_item::Item::Lookup(lookup) => (lookup.xid, lookup.key, Op::Lookup),
                string_item::Item::Remove(remove) => (remove.xid, remove.key, Op::Remove),
            }),
        };
        Ok(item.map(|(xid, key, op)| (xid.unwrap_or_default(), key, op)))
    }

    fn record() -> impl Strategy<Value = Vec<u8>> {
        let parts = (".{0,6}", any::<i32>(), ".{0,80}", select(&Method::ALL[..]), any::<i32>(), ".{0,6}");
        parts.prop_map(|(client, counter, key, method, amount, value)| {
            let request = Request { client: &client, counter, key: &key, op: Op::new(method, amount, &value) };
            let record = request.to_record();
            for kind in Kind::ALL {
                assert_eq!(by_prost(kind, &record), Ok((kind == method.kind()).then(|| owned(request))));
            }
            record
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

        #[test]
        fn whatever_prost_decodes_reads_the_same(
            records in prop::collection::vec(record(), 1..4),
            change in any::<Option<(prop::sample::Index, u8)>>(),
        ) {
            let mut bytes = records.concat();
            if let Some((index, byte)) = change {
                *index.get_mut(&mut bytes) = byte;
            }
            for kind in Kind::ALL {
                let ours = Request::from_record(kind, &bytes).map(owned);
                if let Ok(item) = by_prost(kind, &bytes) {
                    prop_assert_eq!(ours, item);
                }
            }
        }
    }

    #[test]
    fn a_known_field_of_another_wire_type_is_skipped_as_java_does() {
        let request = Request::from_record(Kind::Counters, b"\x0a\x07\x0a\x01k\x08\x01\x10\x05");
        assert_eq!(request, Some(Request { client: "", counter: 0, key: "k", op: Op::Inc(5) }));
    }

    #[test]
    fn junk_is_no_request() {
        for junk in [&b""[..], b"\xff\xff", b"\x0a\x05\x0a", b"\x0a\x03\x0a\x01\xff", b"\x18\x01", &[0x1b; 5000]] {
            assert_eq!(Kind::ALL.map(|kind| Request::from_record(kind, junk)), [None, None]);
        }
    }
}
