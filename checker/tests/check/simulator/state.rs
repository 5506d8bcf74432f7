//! What a right replica holds, and what it answers from that.

use std::collections::BTreeMap;

use kafkatable_protocol::{Answer, Kind, Op, Outcome, Value, snapshot};

use super::{EVERY, NAMES};
use crate::scenario::{Call, header};

#[derive(Default)]
pub struct State {
    values: BTreeMap<String, Value>,
    lasts: BTreeMap<String, (Call, Answer)>,
    pub next: usize,
}

impl State {
    pub fn knows(&self, call: &Call) -> bool {
        self.lasts.get(&call.client).is_some_and(|(last, _)| call.counter <= last.counter)
    }

    pub fn value(&self, call: &Call) -> Value {
        let unwritten = if call.op.method().kind() == Kind::Counters { Value::Count(0) } else { Value::Missing };
        self.values.get(&call.key).cloned().unwrap_or(unwritten)
    }

    pub fn run(&mut self, call: &Call, offset: usize) -> Outcome {
        let outcome = match &call.op {
            Op::Set(text) => {
                self.values.insert(call.key.clone(), Value::Text(text.clone()));
                Outcome::Applied
            }
            Op::Remove => self.values.remove(&call.key).map_or(Outcome::NotFound, |_| Outcome::Applied),
            Op::Get | Op::Lookup => Outcome::Unspecified,
            Op::Inc(amount) => match self.value(call).count().unwrap().checked_add(*amount) {
                None => Outcome::Overflow,
                Some(..0) => Outcome::BelowZero,
                Some(sum) => {
                    self.values.insert(call.key.clone(), Value::Count(sum));
                    Outcome::Applied
                }
            },
        };
        let answer = Answer { outcome, value: call.op.amount().map(|_| self.value(call)), offset: Some(offset as i64) };
        self.lasts.insert(call.client.clone(), (call.clone(), answer));
        outcome
    }

    pub fn answer(&self, call: &Call, has_extensions: bool) -> Answer {
        let offset = Some(self.next as i64 - 1).filter(|_| has_extensions);
        match (&call.op, self.lasts.get(&call.client)) {
            (Op::Get | Op::Lookup, _) => Answer::read(self.value(call), offset),
            _ if !has_extensions => Answer::default(),
            (_, Some((last, answer))) if last == call => answer.clone(),
            _ => Answer { outcome: Outcome::Stale, ..Answer::default() },
        }
    }

    pub fn encode(&self, replica: usize, every: Option<i64>) -> Vec<u8> {
        let offset = self.next as i64 - 1;
        let mut writer = snapshot::Writer::new(&header(NAMES[replica], offset, offset / EVERY as i64, every));
        self.values.iter().for_each(|(key, value)| writer.key(key, value.borrowed()));
        self.lasts.iter().for_each(|(client, (last, _))| writer.client(client, last.counter));
        for (client, (last, answer)) in self.lasts.iter().filter(|(_, (last, _))| every.is_some() && !last.op.is_read())
        {
            writer.last_request(client, &last.saved(answer));
        }
        writer.finish()
    }
}
