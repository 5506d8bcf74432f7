//! The keys and each client's last request, and how a record changes them.

use kafkatable_protocol::{
    CommandResult, Kind, Outcome, Position, Request,
    snapshot::{Anchor, LastRequest, Stretch},
};

use super::{paged::PagedMap, strings::Text, tail::Tail, values::Values};

pub type Answer = kafkatable_protocol::Answer<Text>;

pub struct Table {
    pub(super) values: Values,
    pub(super) clients: PagedMap<Client>,
    /// The last offset that has been applied, or -1.
    pub(super) offset: i64,
    pub(super) tail: Tail,
}

#[derive(Clone, Copy)]
pub(super) struct Client {
    pub counter: i32,
    /// Unknown if the state came from another implementation's snapshot.
    pub last: Option<LastRequest>,
}

/// What a request in the log did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Duplicate,
    Ran(CommandResult),
}

impl Table {
    pub fn new(kind: Kind) -> Self {
        Self {
            values: Values::with_capacity(kind, 0),
            clients: PagedMap::with_capacity(0),
            offset: -1,
            tail: Tail::at_beginning(),
        }
    }

    pub fn offset(&self) -> i64 {
        self.offset
    }

    #[inline]
    pub fn next_offset(&self) -> i64 {
        self.offset + 1
    }

    pub fn kind(&self) -> Kind {
        self.values.kind()
    }

    pub fn anchor(&self) -> Option<Anchor> {
        self.tail.last()
    }

    /// The last records that were applied, as far back as a log that starts at `first_available` can show them.
    pub(crate) fn last_records(&self, first_available: i64) -> Option<Stretch> {
        self.tail.longest_from(first_available)
    }

    /// Whether both are at one offset, after the same records as far back as this one knows them. A restored table's
    /// first record has a hash of its state, so this also tells two such tables apart.
    pub(crate) fn is_of_same_records(&self, other: &Self) -> bool {
        let known = self.last_records(0).filter(|_| self.anchor().is_some() && self.offset == other.offset);
        known.is_some_and(|known| other.last_records(known.start) == Some(known))
    }

    pub fn keys(&self) -> usize {
        self.values.len()
    }

    pub fn clients(&self) -> usize {
        self.clients.len()
    }

    /// Passes over offsets that Kafka never delivers, up to and including `offset`.
    pub(crate) fn pass(&mut self, offset: i64) {
        assert!(offset > self.offset, "offset {offset} came after {}", self.offset);
        self.offset = offset;
    }

    /// Applies a record for which nobody waits.
    pub fn replay(&mut self, offset: i64, record: &[u8]) {
        self.apply(offset, record, |_, _, _| {});
    }

    /// Runs the record's requests in order, and shows each to `applied` with the table as that request has left it.
    #[inline]
    pub(crate) fn apply(&mut self, offset: i64, record: &[u8], mut applied: impl FnMut(&Self, Request<'_>, Effect)) {
        self.pass(offset);
        self.tail.push(offset, record);
        for (position, request) in Request::all_in(self.kind(), offset, record) {
            let effect = self.run(position, request);
            applied(self, request, effect);
        }
    }

    #[inline]
    fn run(&mut self, position: Position, request: Request<'_>) -> Effect {
        let known = self.clients.get_mut(request.client);
        if known.as_ref().is_some_and(|client| request.counter <= client.counter) {
            return Effect::Duplicate;
        }
        let result = self.values.run(request.command());
        let last = LastRequest::new(request.command(), result.saved_at(position));
        let client = Client { counter: request.counter, last: Some(last) };
        match known {
            Some(known) => *known = client,
            None => self.clients.push(request.client, client),
        }
        Effect::Ran(result)
    }

    /// The answer to a request whose counter the log has reached, as it has right after applying that request.
    /// `None` for one that is still new.
    pub(crate) fn answer(&self, request: Request<'_>) -> Option<Answer> {
        let client = self.clients.get(request.client).filter(|client| request.counter <= client.counter)?;
        let stale = Answer { outcome: Outcome::Stale, ..Answer::default() };
        Some(match client.last {
            _ if request.op.is_read() => Answer::read(self.values.read(request.key), Some(self.offset)),
            _ if request.counter < client.counter => stale,
            Some(last) if last.is_repeated_by(request.command()) => last.answer.into(),
            Some(_) => stale,
            None => Answer::default(),
        })
    }
}
