//! The calls that wait for their record to come back from the log, and the records that wait to be written.

use std::{hash::BuildHasher, time::Instant};

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use kafkatable::Request;
use tokio::sync::oneshot;

use crate::table::{Answer, Table};

/// Beyond these a replica is overloaded. They hold for waiting calls and for unwritten records alike.
const COUNT_MAX: usize = 65_536;
const BYTES_MAX: usize = 64 << 20;

/// Dropping it tells the call that its outcome is unknown.
pub type Reply = oneshot::Sender<Answer>;

/// Names a waiting call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ticket {
    xid_hash: u64,
    serial: u64,
}

struct Call {
    ticket: Ticket,
    record: Bytes,
    since: Instant,
    reply: Reply,
}

#[derive(Default)]
pub struct Calls {
    waiting: HashTable<Call>,
    waiting_bytes: usize,
    unwritten: Vec<Bytes>,
    unwritten_bytes: usize,
    /// The most calls that have waited at once since the last batch was taken.
    peak: usize,
    /// How many unwritten records make the batch that the appender waits for. 0 while it is writing.
    wanted: usize,
    hasher: RandomState,
    serial: u64,
}

impl Calls {
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The next batch is to hold as many calls as have been waiting.
    pub fn want_full_batch(&mut self) {
        self.wanted = self.peak;
    }

    pub fn want_any_batch(&mut self) {
        self.wanted = 1;
    }

    pub fn is_batch_short(&self) -> bool {
        self.unwritten.len() < self.wanted
    }

    /// Whether it was the last call to be added that filled the batch.
    pub fn has_just_filled_batch(&self) -> bool {
        self.unwritten.len() == self.wanted
    }

    /// Queues the request's record. `None` if the replica is overloaded.
    pub fn add(&mut self, request: Request<'_>, since: Instant, reply: Reply) -> Option<Ticket> {
        if self.waiting().max(self.unwritten.len()) >= COUNT_MAX
            || self.waiting_bytes.max(self.unwritten_bytes) >= BYTES_MAX
        {
            return None;
        }
        let record = Bytes::from(request.to_record());
        self.waiting_bytes += record.len();
        self.unwritten_bytes += record.len();
        self.unwritten.push(record.clone());
        self.serial += 1;
        let ticket = Ticket { xid_hash: self.hasher.hash_one((request.client, request.counter)), serial: self.serial };
        self.waiting.insert_unique(ticket.xid_hash, Call { ticket, record, since, reply }, |call| call.ticket.xid_hash);
        self.peak = self.peak.max(self.waiting.len());
        Some(ticket)
    }

    pub fn take_batch(&mut self) -> Vec<Bytes> {
        (self.unwritten_bytes, self.wanted, self.peak) = (0, 0, self.waiting());
        std::mem::take(&mut self.unwritten)
    }

    /// Takes out every call under the xid of `applied`, the record that `table` has just applied.
    pub fn resolve(&mut self, applied: Request<'_>, table: &Table, answered: &mut Vec<(Reply, Answer)>) {
        if self.waiting.is_empty() {
            return;
        }
        let xid_hash = self.hasher.hash_one((applied.client, applied.counter));
        loop {
            let mut answer = None;
            let found = self.waiting.find_entry(xid_hash, |call| {
                // Each call is answered for its own request, which may differ from the one in the log.
                answer = (call.ticket.xid_hash == xid_hash)
                    .then(|| table.answer(Request::from_record(applied.op.method().kind(), &call.record)?))
                    .flatten();
                answer.is_some()
            });
            let (Ok(entry), Some(answer)) = (found, answer) else { return };
            let (call, _) = entry.remove();
            self.waiting_bytes -= call.record.len();
            answered.push((call.reply, answer));
        }
    }

    pub fn cancel(&mut self, ticket: Ticket) {
        if let Ok(entry) = self.waiting.find_entry(ticket.xid_hash, |call| call.ticket == ticket) {
            self.waiting_bytes -= entry.remove().0.record.len();
        }
    }

    /// Gives up on the calls that have waited since before `limit`.
    pub fn fail_before(&mut self, limit: Instant) {
        let failed = self.waiting.extract_if(|call| call.since < limit);
        self.waiting_bytes -= failed.map(|call| call.record.len()).sum::<usize>();
    }

    pub fn fail_all(&mut self) {
        *self = Self { serial: self.serial, wanted: self.wanted, ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use kafkatable::{Kind, Op, Outcome};

    use super::*;

    fn inc(client: &str, counter: i32, amount: i32) -> Request<'_> {
        Request { client, counter, key: "k", op: Op::Inc(amount) }
    }

    #[test]
    fn a_record_answers_every_call_under_its_xid_and_no_other() {
        let (mut calls, mut table, mut answered) = (Calls::default(), Table::new(Kind::Counters), Vec::new());
        for request in [inc("c1", 11, 5), inc("c1", 11, 5), inc("c1", 11, 6), inc("c11", 1, 5)] {
            calls.add(request, Instant::now(), oneshot::channel().0).unwrap();
        }
        table.apply(0, &inc("c1", 11, 5).to_record());
        calls.resolve(inc("c1", 11, 5), &table, &mut answered);

        let mut outcomes: Vec<_> = answered.iter().map(|(_, answer)| answer.outcome).collect();
        outcomes.sort();
        assert_eq!((outcomes, calls.waiting()), (vec![Outcome::Applied, Outcome::Applied, Outcome::Stale], 1));
    }

    #[test]
    fn waiting_calls_are_bounded_and_a_cancelled_one_makes_room() {
        let (mut calls, client) = (Calls::default(), "c".repeat(60_000));
        let add =
            |calls: &mut Calls, counter| calls.add(inc(&client, counter, 1), Instant::now(), oneshot::channel().0);
        let tickets: Vec<_> = (0..5000).map_while(|counter| add(&mut calls, counter)).collect();
        assert!(tickets.len() < 1200);
        calls.take_batch();
        assert!(add(&mut calls, -1).is_none());
        calls.cancel(tickets[0]);
        assert!(add(&mut calls, -1).is_some());
    }
}
