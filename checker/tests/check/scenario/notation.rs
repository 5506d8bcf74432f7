//! Reads the short lines in which scenarios are written.
//!
//! | what | written as |
//! |---|---|
//! | a request | `a:1 k+5` or `a:1 k-5` for an inc of key `k` by client `a` with counter 1, and `a:1 k?` for a get |
//! | one for strings | `a:1 k<x` for a set to `x`, `a:1 k!` for a lookup, and `a:1 k~` for a remove |
//! | a log | requests or `junk`, with commas between them, from offset 0 |
//! | a value | `5`, `'x` for a string, `'` for the empty one, or `missing` |
//! | a row | a request, the replica, `start..end`, and then `timeout`, `cancelled`, `invalid`, or any of an outcome, `=value` and `@offset` |
//! | a state | `k=5 a:1`: values and counters |
//! | a saved answer in a state | `a:1/k+5/APPLIED/=5/@0`: a request and its answer, with slashes for spaces |
//! | a delivery | a watcher's number or `scan`, the replica, `start..arrival`, `@offset`, and then any of `whole`, a `prefix*` and `key=value` |

use std::ops::Range;

use kafkatable_protocol::{
    Answer, Op, Outcome, Request, StatusCode, Value,
    snapshot::{self, Fingerprint, Header, LastRequest},
    wire::IncResponse,
};
use kafkatable_runfolder::watched::Delivery;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub client: String,
    pub counter: i32,
    pub key: String,
    pub op: Op,
}

impl Call {
    pub fn parse(text: &str) -> Self {
        let mut words = text.split_whitespace();
        let (client, counter) = words.next().unwrap().split_once(':').unwrap();
        let word = words.next().unwrap();
        let (key, op) = word.split_at(word.find(['+', '-', '?', '<', '!', '~']).unwrap());
        let op = match op.split_at(1) {
            ("?", "") => Op::Get,
            ("!", "") => Op::Lookup,
            ("~", "") => Op::Remove,
            ("<", value) => Op::Set(value.into()),
            _ => Op::Inc(op.parse().unwrap()),
        };
        Self { client: client.into(), counter: counter.parse().unwrap(), key: key.into(), op }
    }

    /// What a snapshot holds of it, if this was its answer.
    pub fn saved(&self, answer: &Answer) -> LastRequest {
        let answer = IncResponse { outcome: answer.outcome.into(), value: answer.count(), offset: answer.offset };
        LastRequest { fingerprint: Fingerprint::of(&self.key, self.op.borrowed()), answer, amount: self.op.amount() }
    }

    pub fn request(&self) -> Request<'_> {
        Request { client: &self.client, counter: self.counter, key: &self.key, op: self.op.borrowed() }
    }
}

#[derive(Clone, Debug)]
pub struct HistoryRow {
    pub call: Call,
    pub replica: String,
    pub planned_ns: Option<i64>,
    pub time_ns: Range<i64>,
    pub result: Result<Answer, StatusCode>,
}

impl HistoryRow {
    pub fn parse(text: &str) -> Self {
        let words: Vec<_> = text.split_whitespace().collect();
        let (start, end) = words[3].split_once("..").unwrap();
        let result = match words[4..] {
            ["timeout"] => Err(StatusCode::DeadlineExceeded),
            ["cancelled"] => Err(StatusCode::Cancelled),
            ["invalid"] => Err(StatusCode::InvalidArgument),
            _ => Ok(parse_answer(&words[4..])),
        };
        Self {
            call: Call::parse(text),
            replica: words[2].into(),
            planned_ns: None,
            time_ns: start.parse().unwrap()..end.parse().unwrap(),
            result,
        }
    }
}

fn parse_answer(words: &[&str]) -> Answer {
    let mut answer = Answer::default();
    for word in words {
        match word.split_at(1) {
            ("=", value) => answer.value = Some(parse_value(value)),
            ("@", offset) => answer.offset = Some(offset.parse().unwrap()),
            _ => answer.outcome = Outcome::from_str_name(word).unwrap(),
        }
    }
    answer
}

fn parse_value(text: &str) -> Value {
    match text.strip_prefix('\'') {
        Some(text) => Value::Text(text.into()),
        None if text == "missing" => Value::Missing,
        None => Value::Count(text.parse().unwrap()),
    }
}

pub fn encode(header: &Header, state: &str) -> Vec<u8> {
    let mut writer = snapshot::Writer::new(header);
    for word in state.split_whitespace() {
        if let [xid, request, ref answer @ ..] = word.split('/').collect::<Vec<_>>()[..] {
            let call = Call::parse(&format!("{xid} {request}"));
            writer.client(&call.client, call.counter);
            writer.last_request(&call.client, &call.saved(&parse_answer(answer)));
        } else if let Some((key, value)) = word.split_once('=') {
            writer.key(key, parse_value(value).borrowed());
        } else {
            let (client, counter) = word.split_once(':').unwrap();
            writer.client(client, counter.parse().unwrap());
        }
    }
    writer.finish()
}

pub fn delivery(text: &str) -> Delivery {
    let words: Vec<_> = text.split_whitespace().collect();
    let (start, arrival) = words[2].split_once("..").unwrap();
    let mut delivery = Delivery {
        watcher: words[0].parse().ok(),
        replica: words[1].into(),
        key_prefix: words.iter().find_map(|word| word.strip_suffix('*')).unwrap_or("").into(),
        start_ns: start.parse().unwrap(),
        arrival_ns: arrival.parse().unwrap(),
        offset: words[3][1..].parse().unwrap(),
        whole: words.contains(&"whole"),
        ..Delivery::default()
    };
    for (key, value) in words.iter().filter_map(|word| word.split_once('=')) {
        delivery.push(key.to_owned(), parse_value(value));
    }
    delivery
}
