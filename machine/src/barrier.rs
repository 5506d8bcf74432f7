//! Proves that this replica is current, for reads that have no record of their own.
//!
//! A broker's word on where the log ends is no proof, because a leader that has been cut off from its cluster goes on
//! answering. It cannot commit a record, though. So:
//! 1. A read arrives, and asks for the next barrier.
//! 2. The appender writes that barrier with its next batch. All reads that asked in the meantime share it.
//! 3. The follower reads it back, and by then has applied every write that was acknowledged before step 1.
//!
//! A barrier is an ordinary read of the protocol, always under the same xid, so the table gains one client id however
//! many there are. A field that other implementations skip tells it from every other barrier.

use bytes::Bytes;
use kafkatable_protocol::{BARRIER_CLIENT, Kind, Op, Request, Shard};

/// The tag and the length of field 15, which holds this process's id and then the barrier's number.
const NONCE_HEADER: [u8; 2] = [15 << 3 | 2, 24];

/// Barriers are numbered in the order in which they are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Barrier(u64);

pub struct Barriers {
    /// Each of this process's barriers is these bytes and its number.
    start: Vec<u8>,
    wanted: Barrier,
    written: Barrier,
    returned: Barrier,
}

impl Barriers {
    /// `process` must differ from that of every other process that has ever written to the log.
    pub fn new(kind: Kind, shard: Shard, process: u128) -> Self {
        let (key, op) = (&shard.own_key(BARRIER_CLIENT), Op::read(kind));
        let mut start = Request { client: BARRIER_CLIENT, counter: 1, key, op }.to_record();
        start.extend(NONCE_HEADER.into_iter().chain(process.to_le_bytes()));
        Self { start, wanted: Barrier(0), written: Barrier(0), returned: Barrier(0) }
    }

    /// Names a barrier that has not been taken for writing yet, and will be taken next.
    pub fn ask(&mut self) -> Barrier {
        self.wanted = Barrier(self.written.0 + 1);
        self.wanted
    }

    /// The record to write, if a barrier has been asked for.
    pub fn take(&mut self) -> Option<Bytes> {
        (self.wanted > self.written).then(|| {
            self.written = self.wanted;
            [&self.start[..], &self.written.0.to_le_bytes()].concat().into()
        })
    }

    /// Notes a record that has been applied. Returns whether it is one of this process's barriers.
    pub fn note(&mut self, record: &[u8]) -> bool {
        let number = record.strip_prefix(&self.start[..]).and_then(|rest| rest.try_into().ok());
        number.map(|number| self.returned = self.returned.max(Barrier(u64::from_le_bytes(number)))).is_some()
    }

    /// A later barrier does as well, since it too was written after this one was asked for.
    pub fn has_returned(&self, barrier: Barrier) -> bool {
        self.returned >= barrier
    }
}

#[cfg(test)]
mod tests {
    use kafkatable_protocol::Shards;

    use super::*;

    #[test]
    fn only_a_barrier_that_this_process_wrote_after_the_question_answers_it() {
        let [mut own, mut other] = [1, 2].map(|process| Barriers::new(Kind::Counters, Shard::WHOLE, process));
        let first = own.ask();
        assert_eq!(own.ask(), first);
        let earlier = own.take().unwrap();
        let second = own.ask();
        let later = own.take().unwrap();
        assert_eq!(own.take(), None);

        other.ask();
        assert!(!own.note(&other.take().unwrap()) && !own.has_returned(first));
        assert!(own.note(&earlier) && own.has_returned(first) && !own.has_returned(second));
        assert!(own.note(&later) && own.has_returned(second));
    }

    #[test]
    fn a_barrier_is_a_read_of_a_key_of_its_shard() {
        for (kind, shard) in [Kind::Counters, Kind::Strings].into_iter().zip(Shards::new(9).unwrap().all()) {
            let mut barriers = Barriers::new(kind, shard, 7);
            barriers.ask();
            let record = barriers.take().unwrap();
            let request = Request::from_record(kind, &record).unwrap();
            assert!(request.op.is_read() && shard.holds(request.key), "{request}");
        }
    }
}
