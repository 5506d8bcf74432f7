//! Snapshots and `debug` states, each boiled down to its claim: "at this offset the state has this digest".

use std::{borrow::Cow, num::NonZeroU32, ops::Range};

use kafkatable_log::{
    Log, Topic,
    snapshots::{self, Place},
    trust::{self, Label, Trust},
};
use kafkatable_protocol::{
    Value,
    snapshot::{Entry, Flaw, View},
    text::Quoted,
};

use crate::{
    Error, Evidence, Finding, Findings, Rule,
    digest::{AnswerDigest, Digest},
    history::History,
    names::Names,
    token::Token,
};

#[derive(Clone, Copy)]
pub struct Claim {
    pub offset: i64,
    pub ordering_offset: i64,
    pub digest: Digest,
    pub answers: AnswerDigest,
    pub author: u32,
    pub source: Source,
    pub has_negative: bool,
    /// The author's X, on a snapshot by kafkatable.
    pub sealed_every: Option<u32>,
    pub is_abridged: bool,
}

#[derive(Clone, Copy)]
pub enum Source {
    Snapshot(Place),
    /// By its place in [`Evidence::states`].
    State(usize),
}

impl Claim {
    pub fn place(&self) -> Option<Place> {
        if let Source::Snapshot(place) = self.source { Some(place) } else { None }
    }

    /// `None` for a replica's state.
    pub fn label(&self) -> Option<Label> {
        let Self { offset, ordering_offset, .. } = *self;
        Some(Label { place: self.place()?, offset, ordering_offset, sealed_every: self.sealed_every.map(i64::from) })
    }

    pub fn rule(&self) -> Rule {
        if self.place().is_some() { Rule::SnapshotState } else { Rule::ReplicaState }
    }
}

#[derive(Default)]
pub struct Claims {
    /// By offset.
    pub all: Vec<Claim>,
    pub authors: Names,
    /// The snapshot that the table started with, if it is not empty.
    pub initial: Option<Place>,
    /// The table's X, by which foreign snapshots are trusted.
    pub every: Option<NonZeroU32>,
    /// Foreign snapshots of lower offsets are no start for a replay, because one of ours speaks against them.
    pub foreign_from: i64,
    pub damage: Option<kafkatable_log::Error>,
}

impl Claims {
    pub fn read(
        evidence: &Evidence,
        history: &History,
        log: &mut dyn Log,
        findings: &mut Findings,
    ) -> Result<Self, Error> {
        let mut claims = Self::default();
        let shard = log.topics().shard();
        for (number, state) in evidence.states.iter().enumerate().filter(|(_, state)| state.shard == shard) {
            // An empty message is how protobuf writes a nameless replica with an empty table at offset 0.
            let bytes = if state.bytes.is_empty() { b"\x18\x00" } else { &state.bytes[..] };
            View::parse(bytes)
                .and_then(|view| claims.add(history, &view, &state.replica, Source::State(number)))
                .map_err(|flaw| Error::State { source_name: state.source.clone(), flaw })?;
        }
        let spans: [Range<i64>; 2] = [log.span(Topic::Snapshot)?, log.span(Topic::Parts)?];
        let topics = log.topics().clone();
        for (topic, span) in [Topic::Snapshot, Topic::Parts].into_iter().zip(spans) {
            let scanned = snapshots::scan(log, topic, span, &mut |found| {
                let added = found.view.and_then(|view| match view.header.offset {
                    ..0 if view.keys + view.clients == 0 => Ok(()),
                    _ if Label::of(&view, found.place).trust(None) == Trust::Initial
                        && trust::is_sound(&view, &topics) =>
                    {
                        claims.initial = Some(found.place);
                        Ok(())
                    }
                    _ => claims.add(history, &view, &view.header.replica, Source::Snapshot(found.place)),
                });
                if let Err(flaw) = added {
                    let message = format!("{} is no snapshot: {flaw}", found.place);
                    findings.add(Rule::LogHygiene, None, Finding { message, ..Finding::default() });
                }
            });
            match scanned {
                Err(damage @ kafkatable_log::Error::Damaged { .. }) => claims.damage = Some(damage),
                other => _ = other?,
            }
        }
        claims.all.sort_by_key(|claim| claim.offset);
        claims.every = evidence.snapshot_every.and_then(NonZeroU32::new).or_else(|| claims.usual_every());
        Ok(claims)
    }

    /// The X that most snapshots state or imply.
    pub fn usual_every(&self) -> Option<NonZeroU32> {
        trust::infer_every(self.all.iter().filter_map(Claim::label))
    }

    /// Of the claim at this place in [`all`](Self::all).
    pub fn trust(&self, number: usize) -> Trust {
        self.all[number].label().map_or(Trust::Untrusted, |label| label.trust(self.every))
    }

    /// The snapshots from which a replay of `span` may start, oldest first.
    pub fn starts(&self, span: &Range<i64>) -> impl Iterator<Item = usize> {
        let within = self.all.partition_point(|claim| claim.offset < span.start - 1)
            ..self.all.partition_point(|claim| claim.offset < span.end);
        within.filter(|&number| match self.trust(number) {
            Trust::Own => true,
            Trust::Foreign => self.all[number].offset >= self.foreign_from,
            Trust::Initial | Trust::Untrusted => false,
        })
    }

    fn add(&mut self, history: &History, view: &View<'_>, author: &str, source: Source) -> Result<(), Flaw> {
        let (mut digest, mut has_negative) = (Digest::default(), false);
        let mut answers = AnswerDigest::default();
        for entry in view.entries() {
            match entry? {
                Entry::Key(key, value) => {
                    digest.change_value(history.keys.hash(key), Token::NONE, Token::of(value));
                    has_negative |= matches!(value, Value::Count(..0));
                }
                Entry::Client(client, counter) => digest.change_counter(history.clients.hash(client), None, counter),
                Entry::LastRequest(client, last) => answers.add(client, last),
            }
        }
        let header = &view.header;
        self.all.push(Claim {
            // Far beyond any log, and far from overflowing.
            offset: header.offset.clamp(-1, i64::MAX / 2),
            ordering_offset: header.ordering_offset,
            digest,
            answers,
            author: self.authors.intern(author),
            source,
            has_negative,
            sealed_every: header.seal.map(|seal| seal.every.try_into().unwrap_or(0)),
            is_abridged: header.seal.is_some_and(|seal| seal.abridged),
        });
        Ok(())
    }

    pub fn author(&self, claim: &Claim) -> &str {
        self.authors.name(claim.author)
    }

    pub fn describe(&self, claim: &Claim, evidence: &Evidence) -> String {
        let author = Quoted(self.author(claim));
        match claim.source {
            Source::Snapshot(_) => format!("the snapshot of offset {} by {author}", claim.offset),
            Source::State(number) => format!(
                "the state of {author} at offset {} ({})",
                claim.offset,
                Quoted(&evidence.states[number].source)
            ),
        }
    }

    /// The encoded snapshot again. `None` if it has been trimmed meanwhile.
    pub fn load<'a>(claim: &Claim, evidence: &'a Evidence, log: &mut dyn Log) -> Result<Option<Cow<'a, [u8]>>, Error> {
        Ok(match claim.source {
            Source::Snapshot(place) => snapshots::load(log, place)?.map(Cow::Owned),
            Source::State(number) => Some(Cow::Borrowed(&evidence.states[number].bytes)),
        })
    }
}
