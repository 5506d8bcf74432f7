//! The state machine. It does no I/O and reads no clock: its state follows from the records alone.

mod counters;
mod image;
mod paged;
mod strings;
mod tail;
#[cfg(test)]
mod tests;
mod values;

pub use image::{Detail, Image};
use kafkatable::{
    Kind, Outcome, Request,
    snapshot::{Anchor, Fingerprint, LastRequest, Stretch},
};
use paged::PagedMap;
use tail::Tail;
pub use values::FrozenValues;
use values::Values;

pub type Answer = kafkatable::Answer<strings::Text>;

pub struct Table {
    values: Values,
    clients: PagedMap<Client>,
    /// The last offset that has been applied, or -1.
    offset: i64,
    tail: Tail,
}

#[derive(Clone, Copy)]
struct Client {
    counter: i32,
    /// Unknown if the state came from another implementation's snapshot.
    last: Option<LastRequest>,
}

/// What a record did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect<'a> {
    Junk,
    Duplicate(Request<'a>),
    Ran(Request<'a>, Outcome),
}

impl Table {
    pub fn new(kind: Kind) -> Self {
        Self {
            values: Values::with_capacity(kind, 0),
            clients: PagedMap::with_capacity(0),
            offset: -1,
            tail: Tail::default(),
        }
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    pub fn anchor(&self) -> Option<Anchor> {
        self.tail.last()
    }

    /// The last records that were applied, as far back as a log that starts at `first_available` can show them.
    pub fn last_records(&self, first_available: i64) -> Option<Stretch> {
        self.tail.longest_from(first_available)
    }

    pub fn keys(&self) -> usize {
        self.values.len()
    }

    pub fn clients(&self) -> usize {
        self.clients.len()
    }

    /// Passes over offsets that Kafka never delivers, up to and including `offset`.
    pub fn pass(&mut self, offset: i64) {
        self.offset = offset;
    }

    pub fn apply<'a>(&mut self, offset: i64, record: &'a [u8]) -> Effect<'a> {
        self.offset = offset;
        self.tail.push(offset, record);
        let Some(request) = Request::from_record(self.values.kind(), record) else { return Effect::Junk };
        let known = self.clients.get_mut(request.client);
        if known.as_ref().is_some_and(|client| request.counter <= client.counter) {
            return Effect::Duplicate(request);
        }
        let answer = self.values.run(request.key, request.op, offset);
        let last = LastRequest { fingerprint: Fingerprint::of(request.key, request.op), answer };
        let client = Client { counter: request.counter, last: Some(last) };
        match known {
            Some(known) => *known = client,
            None => self.clients.push(request.client, client),
        }
        Effect::Ran(request, answer.outcome())
    }

    /// The answer to a request whose counter the log has reached, as it has right after applying that request.
    /// `None` for one that is still new.
    pub fn answer(&self, request: Request<'_>) -> Option<Answer> {
        let client = self.clients.get(request.client).filter(|client| request.counter <= client.counter)?;
        let stale = Answer { outcome: Outcome::Stale, ..Answer::default() };
        Some(match client.last {
            _ if request.op.is_read() => Answer::read(self.values.read(request.key), Some(self.offset)),
            _ if request.counter < client.counter => stale,
            Some(last) if last.fingerprint == Fingerprint::of(request.key, request.op) => last.answer.into(),
            Some(_) => stale,
            None => Answer::default(),
        })
    }
}
