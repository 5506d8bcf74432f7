//! The state machine. It does no I/O and reads no clock: its state follows from the records alone.

mod image;
mod paged;
#[cfg(test)]
mod tests;

pub use image::{Detail, Image};
use kafkatable::{
    Answer, Op, Outcome, Request,
    snapshot::{Anchor, Fingerprint, LastRequest},
};
pub use paged::Frozen;
use paged::PagedMap;

pub struct Table {
    values: PagedMap<i32>,
    clients: PagedMap<Client>,
    /// The last offset that has been applied, or -1.
    offset: i64,
    anchor: Option<Anchor>,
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

impl Default for Table {
    fn default() -> Self {
        Self { values: PagedMap::with_capacity(0), clients: PagedMap::with_capacity(0), offset: -1, anchor: None }
    }
}

impl Table {
    pub fn offset(&self) -> i64 {
        self.offset
    }

    pub fn anchor(&self) -> Option<Anchor> {
        self.anchor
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
        (self.offset, self.anchor) = (offset, Some(Anchor::of(offset, record)));
        let Some(request) = Request::from_record(record) else { return Effect::Junk };
        let known = self.clients.get_mut(request.client);
        if known.as_ref().is_some_and(|client| request.counter <= client.counter) {
            return Effect::Duplicate(request);
        }
        let answer = match request.op {
            // A repeated get is answered afresh, so its answer need not be kept.
            Op::Get => Answer::default(),
            Op::Inc(amount) => {
                let (outcome, value) = inc(&mut self.values, request.key, amount);
                Answer { outcome, value: Some(value), offset: Some(offset) }
            }
        };
        let last = LastRequest { fingerprint: Fingerprint::of(request.key, request.op), answer };
        let client = Client { counter: request.counter, last: Some(last) };
        match known {
            Some(known) => *known = client,
            None => self.clients.push(request.client, client),
        }
        Effect::Ran(request, answer.outcome)
    }

    /// The answer to a request whose counter the log has reached, as it has right after applying that request.
    /// `None` for one that is still new.
    pub fn answer(&self, request: Request<'_>) -> Option<Answer> {
        let client = self.clients.get(request.client).filter(|client| request.counter <= client.counter)?;
        let stale = Answer { outcome: Outcome::Stale, ..Answer::default() };
        Some(match (request.op, client.last) {
            (Op::Get, _) => {
                let value = self.values.get(request.key).copied().unwrap_or(0);
                Answer { outcome: Outcome::Unspecified, value: Some(value), offset: Some(self.offset) }
            }
            _ if request.counter < client.counter => stale,
            (_, Some(last)) if last.fingerprint == Fingerprint::of(request.key, request.op) => last.answer,
            (_, Some(_)) => stale,
            (_, None) => Answer::default(),
        })
    }
}

/// Returns the outcome and the key's value afterwards.
fn inc(values: &mut PagedMap<i32>, key: &str, amount: i32) -> (Outcome, i32) {
    let present = values.get_mut(key);
    let before = present.as_deref().copied().unwrap_or(0);
    match before.checked_add(amount) {
        None => (Outcome::Overflow, before),
        Some(..0) => (Outcome::BelowZero, before),
        Some(after) => {
            match present {
                Some(value) => *value = after,
                None => values.push(key, after),
            }
            (Outcome::Applied, after)
        }
    }
}
