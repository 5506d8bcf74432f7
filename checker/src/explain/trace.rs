//! What became of a request or a key: the records that concern it, each with what it did.

use std::fmt;

use kafkatable_log::{Log, Record, Topic};
use kafkatable_protocol::{Op, Outcome, Request, Xid};

use crate::{
    Error, Evidence, Findings,
    case::Case,
    claims::Claims,
    history::History,
    model::{Effect, Model},
    trusted_start,
    walk::Observer,
};

/// One record, and what it did.
#[derive(Clone, Debug)]
pub struct Event {
    pub offset: i64,
    /// Kafka's timestamp.
    pub timestamp_ms: i64,
    pub xid: Xid,
    pub key: String,
    pub op: Op,
    /// `None` for a duplicate, and `Unspecified` for a read.
    pub outcome: Option<Outcome>,
    /// The key's value afterwards, safe to print.
    pub value: String,
}

impl Event {
    pub(crate) fn new(model: &Model, record: Record<'_>, request: Request<'_>, effect: Effect) -> Self {
        Self {
            offset: record.offset,
            timestamp_ms: record.timestamp_ms,
            xid: Xid { client: request.client.to_owned(), counter: request.counter },
            key: request.key.to_owned(),
            op: request.op.map(str::to_owned),
            outcome: effect.outcome,
            value: model.show(request.key),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "offset {}: {}: ", self.offset, self.xid.request(&self.key, self.op.borrowed()))?;
        let value = &self.value;
        match self.outcome {
            None => write!(f, "a duplicate, ignored"),
            Some(Outcome::Applied) if self.op.amount().is_none() => write!(f, "applied"),
            Some(Outcome::NotFound) => write!(f, "there was nothing to remove"),
            Some(Outcome::Applied) => write!(f, "applied, giving {value}"),
            Some(Outcome::BelowZero) => write!(f, "refused, as it would take {value} below zero"),
            Some(Outcome::Overflow) => write!(f, "refused, as it would overflow {value}"),
            Some(_) => write!(f, "read {value}"),
        }
    }
}

pub enum Question {
    Request(Xid),
    Key(String),
}

/// What the log says beyond the events.
pub struct Traced {
    /// For a request: the record at which its client's counter reached or passed its own.
    pub decisive: Option<Event>,
    /// Whether its counter was reached where the log is missing, so that its fate is unknown.
    pub decided_out_of_sight: bool,
    /// For a key: its value at the last offset replayed, safe to print.
    pub value: String,
    /// The offsets that were replayed, and whether they reach the log's end.
    pub replayed: Vec<std::ops::Range<i64>>,
    pub is_complete: bool,
}

/// Hands each record of the key, or each copy of the request, in one shard's log to `visit`.
pub fn trace(log: &mut dyn Log, question: &Question, visit: &mut dyn FnMut(&Event)) -> Result<Traced, Error> {
    let (evidence, history) = (Evidence::default(), History::empty(log.topics().kind()));
    let mut claims = Claims::read(&evidence, &history, log, &mut Findings::default())?;
    let (shard, span) = (log.topics().shard(), log.span(Topic::Operations)?);
    trusted_start::pass_over_refuted(&mut claims, &history, log, &span)?;
    let case = Case { evidence: &evidence, shard, history: &history, histories: &[], claims: &claims, span };
    let traced = Traced {
        decisive: None,
        decided_out_of_sight: false,
        value: String::new(),
        replayed: Vec::new(),
        is_complete: false,
    };
    let mut tracer = Tracer { question, visit, traced };
    let coverage = case.walk(log, None, i64::MAX, &mut tracer)?;
    if let Some(damage) = coverage.damage.clone().or(log.damage()) {
        return Err(damage.into());
    }
    let replayed = coverage.stretches.iter().map(|stretch| stretch.start + 1..stretch.end).collect();
    Ok(Traced { replayed, is_complete: coverage.end() >= case.span.end, ..tracer.traced })
}

struct Tracer<'a> {
    question: &'a Question,
    visit: &'a mut dyn FnMut(&Event),
    traced: Traced,
}

impl Observer for Tracer<'_> {
    fn start(&mut self, model: &Model, _: i64) {
        match self.question {
            Question::Key(key) => self.traced.value = model.show(key),
            Question::Request(xid) => {
                let last = model.clients.find(&xid.client).and_then(|client| model.last(client));
                self.traced.decided_out_of_sight |=
                    self.traced.decisive.is_none() && last.is_some_and(|last| last.counter >= xid.counter);
            }
        }
    }

    fn record(&mut self, model: &Model, record: Record<'_>, applied: Option<(Request<'_>, Effect)>) {
        let Some((request, effect)) = applied else { return };
        let event = || Event::new(model, record, request, effect);
        match self.question {
            Question::Key(key) if key == request.key => {
                self.traced.value = model.show(key);
                (self.visit)(&event());
            }
            Question::Request(xid) if xid.client == request.client => {
                let decides = request.counter >= xid.counter
                    && !self.traced.decided_out_of_sight
                    && self.traced.decisive.is_none();
                if decides {
                    self.traced.decisive = Some(event());
                }
                if decides || request.counter == xid.counter {
                    (self.visit)(&event());
                }
            }
            _ => {}
        }
    }
}
