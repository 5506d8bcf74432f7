//! A table's log without the keys, values and client ids of its users, but still good for checking a load.
//!
//! Every record keeps its offset and its effect on the generator's keys:
//! - A request for any other key becomes a read of one fixed key. It still uses up its xid, as the original did.
//! - Any other client gets a pseudonym, which is the same in every copy of the table, so that copies can be joined.
//! - A snapshot keeps the generator's keys and all counters, and so equals a replay of the redacted records.

use std::{borrow::Cow, fmt::Write, ops::Range};

use aws_lc_rs::hmac;
use kafkatable::{
    Op, Request,
    snapshot::{self, Assembled, Assembler, Header, Seal, View, Writer},
};
use kafkatable_loadgen::KEY_PREFIX;
use kafkatable_log::{Entry, Error, Log, Record, Topic, Topics, Visit};

/// Stands for bytes that do not parse, and does not parse either.
const UNREADABLE: &[u8] = &[0xff];
const PSEUDONYM_BYTES: usize = 12;

pub struct Redacted<'a, L> {
    log: &'a mut L,
    redactor: Redactor,
}

struct Redactor {
    topics: Topics,
    /// Read in place of every key that is not the generator's.
    other_key: String,
    secret: hmac::Key,
}

impl<'a, L: Log> Redacted<'a, L> {
    /// The cluster's id is in no run folder. Without it a guess at a client id cannot be tested against a pseudonym.
    pub fn new(log: &'a mut L, cluster_id: &str) -> Self {
        let topics = log.topics().clone();
        let other_key = topics.shard().own_key("redacted");
        let secret = hmac::Key::new(hmac::HMAC_SHA256, format!("{cluster_id} {}", topics.prefix()).as_bytes());
        Self { log, redactor: Redactor { topics, other_key, secret } }
    }

    /// Each snapshot is cut anew, into no more parts than there are offsets for it.
    fn read_parts(&mut self, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let (mut assembler, mut first_free) = (Assembler::default(), offsets.start);
        self.log.read(Topic::Parts, offsets, &mut |entry| {
            let Entry::Record(last) = entry else { return visit(entry) };
            let (first, redacted) = match assembler.push(last.offset, last.bytes()) {
                Assembled::Partial => return,
                Assembled::Damaged => (last.offset, None),
                Assembled::Whole { first, bytes } => (first.max(first_free), self.redactor.snapshot(&bytes)),
            };
            let parts = redacted.map_or(vec![UNREADABLE.to_vec()], |(offset, bytes)| {
                snapshot::split_into_at_most(bytes.into(), offset, (last.offset - first + 1) as usize).collect()
            });
            for (offset, part) in (first..).zip(&parts) {
                visit(Entry::Record(Record { offset, value: Some(part), ..last }));
            }
            first_free = last.offset + 1;
        })
    }
}

impl<L: Log> Log for Redacted<'_, L> {
    fn topics(&self) -> &Topics {
        self.log.topics()
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        self.log.span(topic)
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let redact: fn(&Redactor, &[u8]) -> Option<Vec<u8>> = match topic {
            Topic::Operations => Redactor::request,
            Topic::Snapshot => |redactor, bytes| redactor.snapshot(bytes).map(|(_, bytes)| bytes),
            Topic::Parts => return self.read_parts(offsets, visit),
            // It holds only the names of replicas.
            Topic::Ordering => return self.log.read(topic, offsets, visit),
        };
        self.log.read(topic, offsets, &mut |entry| match entry {
            Entry::Record(record) if !record.bytes().is_empty() => {
                let redacted = redact(&self.redactor, record.bytes());
                visit(Entry::Record(Record { value: Some(redacted.as_deref().unwrap_or(UNREADABLE)), ..record }));
            }
            other => visit(other),
        })
    }

    fn kept_prefix(&self) -> Option<&str> {
        Some(KEY_PREFIX)
    }
}

impl Redactor {
    fn client<'a>(&self, client: &'a str) -> Cow<'a, str> {
        if client.starts_with(KEY_PREFIX) {
            return Cow::Borrowed(client);
        }
        let (hash, mut pseudonym) = (hmac::sign(&self.secret, client.as_bytes()), String::from("redacted-"));
        hash.as_ref()[..PSEUDONYM_BYTES].iter().for_each(|byte| _ = write!(pseudonym, "{byte:02x}"));
        Cow::Owned(pseudonym)
    }

    /// It is always encoded anew, which drops any field that the protocol does not have.
    fn request(&self, record: &[u8]) -> Option<Vec<u8>> {
        let mut request = Request::from_record(self.topics.kind(), record)?;
        if !request.key.starts_with(KEY_PREFIX) {
            (request.key, request.op) = (&self.other_key, Op::read(self.topics.kind()));
        }
        Some(Request { client: &self.client(request.client), ..request }.to_record())
    }

    /// Returns its offset too. The hashes that tie it to its log are dropped, since those records have changed.
    fn snapshot(&self, bytes: &[u8]) -> Option<(i64, Vec<u8>)> {
        let view = View::parse(bytes).ok()?;
        let seal = view.header.seal.map(|seal| Seal { anchor: None, ..seal });
        let mut writer = Writer::new(&Header { seal, ..view.header.clone() });
        for entry in view.entries() {
            match entry.ok()? {
                snapshot::Entry::Key(key, value) if key.starts_with(KEY_PREFIX) => writer.key(key, value),
                snapshot::Entry::Client(client, counter) => writer.client(&self.client(client), counter),
                snapshot::Entry::LastRequest(client, last) if client.starts_with(KEY_PREFIX) => {
                    writer.last_request(client, &last);
                }
                snapshot::Entry::Key(..) | snapshot::Entry::LastRequest(..) => {}
            }
        }
        Some((view.header.offset, writer.finish()))
    }
}
