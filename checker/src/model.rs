//! The checker's own model of the table. It shares no logic with the replica's, and so none of its bugs.

use kafkatable_protocol::{
    Kind, Op, Outcome, Request, Value,
    snapshot::{Entry, Fingerprint, LastRequest, View},
    wire::IncResponse,
};

use crate::{
    digest::Digest,
    names::Names,
    token::{Token, push_excerpt},
};

#[derive(Clone, Default)]
pub struct Model {
    pub kind: Kind,
    pub keys: Names,
    pub clients: Names,
    /// By the numbers of the names. What lies beyond their ends is 0, or unknown.
    values: Vec<Token>,
    lasts: Vec<Option<Last>>,
    /// The start of each key's string, if messages are to be made.
    excerpts: Option<Vec<String>>,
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
    /// What a retry is told. `None` for a read, and for a write that ran before the replay's start, unless the
    /// snapshot there holds its answer.
    pub saved: Option<LastRequest>,
}

/// What a request did.
#[derive(Clone, Copy, Debug)]
pub struct Effect {
    pub client: u32,
    /// That client's last counter before it.
    pub counter_before: Option<i32>,
    /// `None` for a key that has never been named in the history or written.
    pub key: Option<u32>,
    /// `None` for a duplicate, and `Unspecified` for a read.
    pub outcome: Option<Outcome>,
    pub op: Op<Token>,
    /// The key's value before it, and afterwards.
    pub before: Token,
    pub value: Token,
    /// Whether it is a duplicate under an xid that another request has used.
    pub reuses_xid: bool,
}

/// The rules of both kinds of table: what becomes of an operation on a key that holds `value`, and the value afterwards.
#[inline]
pub fn run(op: Op<Token>, value: Token) -> (Outcome, Token) {
    match op {
        Op::Get | Op::Lookup => (Outcome::Unspecified, value),
        Op::Inc(amount) => match value.bits().saturating_add(amount.into()) {
            ..0 => (Outcome::BelowZero, value),
            sum @ 0..=0x7fff_ffff => (Outcome::Applied, Token::of_count(sum as i32)),
            _ => (Outcome::Overflow, value),
        },
        Op::Set(text) => (Outcome::Applied, text),
        Op::Remove if value == Token::NONE => (Outcome::NotFound, value),
        Op::Remove => (Outcome::Applied, Token::NONE),
    }
}

impl Model {
    /// An empty table in which these names have their numbers already.
    pub fn new(kind: Kind, keys: &Names, clients: &Names) -> Self {
        Self { kind, keys: keys.clone(), clients: clients.clone(), ..Self::default() }
    }

    /// The same, but able to [`show`](Self::show) strings. That takes more memory than all the rest.
    pub fn for_messages(self) -> Self {
        Self { excerpts: Some(Vec::new()), ..self }
    }

    /// `guess` may name a client's likely key, which in a large table is far quicker to confirm than to look up.
    #[inline]
    pub fn apply(&mut self, offset: i64, request: Request<'_>, guess: impl FnOnce(u32) -> Option<u32>) -> Effect {
        let (client_hash, key_hash) = (self.clients.hash(request.client), self.keys.hash(request.key));
        let client = self.clients.intern_hashed(request.client, client_hash);
        let guessed = guess(client).filter(|&key| self.keys.name(key) == request.key);
        let mut key = guessed.or_else(|| self.keys.find_hashed(request.key, key_hash));
        let (op, before) = (request.op.map(Token::of_text), key.map_or(Token::NONE, |key| self.value(key)));
        let content = Some(Self::content(key_hash, op));
        let counter_before = self.last(client).map(|last| last.counter);
        if let Some(last) = self.last(client).filter(|last| request.counter <= last.counter) {
            let reuses_xid = last.counter == request.counter && last.content.is_some() && last.content != content;
            return Effect { client, counter_before, key, outcome: None, op, before, value: before, reuses_xid };
        }
        let (outcome, value) = run(op, before);
        let saved = (!op.is_read()).then(|| LastRequest {
            fingerprint: Fingerprint::of(request.key, request.op),
            amount: request.op.amount(),
            answer: IncResponse {
                outcome: outcome.into(),
                value: op.amount().and(value.count()),
                offset: Some(offset),
            },
        });
        self.set_last(client, client_hash, Last { counter: request.counter, offset, content, saved });
        if outcome == Outcome::Applied {
            let key = *key.get_or_insert_with(|| self.keys.intern_hashed(request.key, key_hash));
            self.set_value(key, key_hash, value);
            if let Op::Set(text) = request.op {
                self.set_excerpt(key, text);
            }
        }
        Effect { client, counter_before, key, outcome: Some(outcome), op, before, value, reuses_xid: false }
    }

    #[inline]
    pub fn value(&self, key: u32) -> Token {
        self.values.get(key as usize).copied().unwrap_or_default()
    }

    pub fn value_of(&self, key: &str) -> Token {
        self.keys.find(key).map_or(Token::NONE, |key| self.value(key))
    }

    /// A key's value, for a message.
    pub fn show(&self, key: &str) -> String {
        let excerpt = self.keys.find(key).and_then(|key| self.excerpts.as_ref()?.get(key as usize));
        self.value_of(key).show(self.kind, excerpt.map(String::as_str))
    }

    #[inline]
    pub fn last(&self, client: u32) -> Option<Last> {
        self.lasts.get(client as usize).copied().flatten()
    }

    /// Each client whose last request is a write with a known answer.
    pub fn saved_answers(&self) -> impl Iterator<Item = (&str, LastRequest)> {
        self.clients.iter().zip(&self.lasts).filter_map(|(client, last)| Some((client, last.as_ref()?.saved?)))
    }

    /// Replaces the state with a snapshot's. Names keep their numbers.
    pub fn load(&mut self, snapshot: &View<'_>) {
        (self.values, self.lasts, self.digest) = Default::default();
        for entry in snapshot.entries().map_while(Result::ok) {
            match entry {
                Entry::Key(name, value) => {
                    let key = self.keys.intern(name);
                    self.set_value(key, self.keys.hash(name), Token::of(value));
                    if let Value::Text(text) = value {
                        self.set_excerpt(key, text);
                    }
                }
                Entry::Client(name, counter) => {
                    let client = self.clients.intern(name);
                    let last = Last { counter, offset: snapshot.header.offset, content: None, saved: None };
                    self.set_last(client, self.clients.hash(name), last);
                }
                // Another implementation may have copied them from a snapshot of ours, long ago.
                Entry::LastRequest(..) if snapshot.header.seal.is_none() => {}
                Entry::LastRequest(name, saved) => {
                    let client = self.clients.find(name).and_then(|client| self.lasts.get_mut(client as usize));
                    if let Some(Some(last)) = client {
                        last.saved = saved.answer.offset.map(|_| saved);
                    }
                }
            }
        }
    }

    #[inline]
    fn content(key_hash: u64, op: Op<Token>) -> u32 {
        let argument = match op {
            Op::Inc(amount) => amount.cast_unsigned(),
            Op::Set(text) => text.bits() as u32,
            Op::Get | Op::Lookup => 0x5555_5555,
            Op::Remove => 0xaaaa_aaaa,
        };
        (key_hash as u32).wrapping_add(argument)
    }

    #[inline]
    fn set_value(&mut self, key: u32, hash: u64, value: Token) {
        if self.values.len() <= key as usize {
            self.values.resize(self.keys.len(), Token::NONE);
        }
        let before = std::mem::replace(&mut self.values[key as usize], value);
        self.digest.change_value(hash, before, value);
    }

    fn set_excerpt(&mut self, key: u32, text: &str) {
        let Some(excerpts) = &mut self.excerpts else { return };
        excerpts.resize(self.keys.len(), String::new());
        let excerpt = &mut excerpts[key as usize];
        excerpt.clear();
        push_excerpt(excerpt, text);
    }

    #[inline]
    fn set_last(&mut self, client: u32, hash: u64, last: Last) {
        if self.lasts.len() <= client as usize {
            self.lasts.resize(self.clients.len(), None);
        }
        let before = self.lasts[client as usize].replace(last);
        self.digest.change_counter(hash, before.map(|last| last.counter), last.counter);
    }
}
