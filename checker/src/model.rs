//! The checker's own model of the table. It shares no logic with the replica's, and so none of its bugs.

use kafkatable::{
    Op, Outcome, Request,
    snapshot::{Entry, View},
};

use crate::{digest::Digest, names::Names};

#[derive(Clone, Default)]
pub struct Model {
    pub keys: Names,
    pub clients: Names,
    /// By the numbers of the names. What lies beyond their ends is 0, or unknown.
    values: Vec<i32>,
    lasts: Vec<Option<Last>>,
    pub digest: Digest,
}

/// A client's last request.
#[derive(Clone, Copy)]
pub struct Last {
    pub counter: i32,
    /// Where it ran, or the offset of the snapshot that it came from.
    pub offset: i64,
    /// Of its key and operation, unless it came from a snapshot.
    content: Option<u32>,
}

/// What a request did.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub client: u32,
    /// `None` for a key that has never been named in the history or written.
    pub key: Option<u32>,
    /// `None` for a duplicate, and `Unspecified` for a get.
    pub outcome: Option<Outcome>,
    /// The key's value afterwards.
    pub value: i32,
    /// Whether it is a duplicate under an xid that another request has used.
    pub reuses_xid: bool,
}

/// The rule of an inc: its outcome, and the value afterwards.
pub fn inc(value: i32, amount: i32) -> (Outcome, i32) {
    match i64::from(value) + i64::from(amount) {
        ..0 => (Outcome::BelowZero, value),
        sum @ 0..=0x7fff_ffff => (Outcome::Applied, sum as i32),
        _ => (Outcome::Overflow, value),
    }
}

impl Model {
    /// An empty table in which these names have their numbers already.
    pub fn new(keys: &Names, clients: &Names) -> Self {
        Self { keys: keys.clone(), clients: clients.clone(), ..Self::default() }
    }

    #[inline]
    pub fn apply(&mut self, offset: i64, request: Request<'_>) -> Step {
        let (client, mut key) = (self.clients.intern(request.client), self.keys.find(request.key));
        let mut value = key.map_or(0, |key| self.value(key));
        let content = Some(self.content(request));
        if let Some(last) = self.last(client).filter(|last| request.counter <= last.counter) {
            let reuses_xid = last.counter == request.counter && last.content.is_some() && last.content != content;
            return Step { client, key, outcome: None, value, reuses_xid };
        }
        self.set_last(client, request.client, Last { counter: request.counter, offset, content });
        let mut outcome = Outcome::Unspecified;
        if let Op::Inc(amount) = request.op {
            (outcome, value) = inc(value, amount);
            if outcome == Outcome::Applied {
                let key = *key.get_or_insert_with(|| self.keys.intern(request.key));
                self.set_value(key, request.key, value);
            }
        }
        Step { client, key, outcome: Some(outcome), value, reuses_xid: false }
    }

    #[inline]
    pub fn value(&self, key: u32) -> i32 {
        self.values.get(key as usize).copied().unwrap_or(0)
    }

    pub fn value_of(&self, key: &str) -> i32 {
        self.keys.find(key).map_or(0, |key| self.value(key))
    }

    #[inline]
    pub fn last(&self, client: u32) -> Option<Last> {
        self.lasts.get(client as usize).copied().flatten()
    }

    /// Replaces the state with a snapshot's. Names keep their numbers.
    pub fn load(&mut self, snapshot: &View<'_>) {
        (self.values, self.lasts, self.digest) = Default::default();
        for entry in snapshot.entries().map_while(Result::ok) {
            match entry {
                Entry::Key(name, value) => {
                    let key = self.keys.intern(name);
                    self.set_value(key, name, value);
                }
                Entry::Client(name, counter) => {
                    let client = self.clients.intern(name);
                    self.set_last(client, name, Last { counter, offset: snapshot.header.offset, content: None });
                }
                Entry::LastRequest(..) => {}
            }
        }
    }

    #[inline]
    fn content(&self, request: Request<'_>) -> u32 {
        let amount = if let Op::Inc(amount) = request.op { Some(amount) } else { None };
        (self.keys.hash(request.key) as u32).wrapping_add(amount.map_or(0x5555_5555, i32::cast_unsigned))
    }

    #[inline]
    fn set_value(&mut self, key: u32, name: &str, value: i32) {
        if self.values.len() <= key as usize {
            self.values.resize(self.keys.len(), 0);
        }
        let before = std::mem::replace(&mut self.values[key as usize], value);
        self.digest.change_value(self.keys.hash(name), before, value);
    }

    #[inline]
    fn set_last(&mut self, client: u32, name: &str, last: Last) {
        if self.lasts.len() <= client as usize {
            self.lasts.resize(self.clients.len(), None);
        }
        let before = self.lasts[client as usize].replace(last);
        self.digest.change_counter(self.clients.hash(name), before.map(|last| last.counter), last.counter);
    }
}
