//! The calls that wait for their record to come back from the log.

use std::{hash::BuildHasher, time::Duration};

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::{HashMap, HashTable};
use kafkatable_protocol::{Request, XidRef};

use crate::{CallId, Output, Refusal, Stat, Status, Table, Time, context::Context};

/// Longer than a write may take, so that only a call whose record never comes back waits this long.
const CALL_LIMIT: Duration = Duration::from_secs(10);

struct Call {
    xid_hash: u64,
    record: Bytes,
    since: Time,
}

/// The hashers' seeds decide no output: where several calls end at once, they end in the order of their ids.
#[derive(Default)]
pub struct Calls {
    by_id: HashMap<CallId, Call, RandomState>,
    by_xid: HashTable<(u64, CallId)>,
    bytes: usize,
    hasher: RandomState,
    /// Kept between records only to save its allocation.
    candidates: Vec<CallId>,
}

impl Calls {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn add(&mut self, id: CallId, xid: XidRef<'_>, record: Bytes, now: Time) {
        let xid_hash = self.hasher.hash_one(xid);
        self.bytes += record.len();
        let earlier = self.by_id.insert(id, Call { xid_hash, record, since: now });
        assert!(earlier.is_none(), "two waiting calls have the id {id:?}");
        self.by_xid.insert_unique(xid_hash, (xid_hash, id), |&(hash, _)| hash);
    }

    /// Answers every call under the xid of `applied`, the request in `record` that `table` has just applied.
    pub fn resolve(&mut self, applied: Request<'_>, record: &[u8], table: &Table, context: &mut Context) {
        if self.by_id.is_empty() {
            return;
        }
        let (xid_hash, mut candidates) = (self.hasher.hash_one(applied.xid()), std::mem::take(&mut self.candidates));
        candidates.extend(self.by_xid.iter_hash(xid_hash).filter(|&&(hash, _)| hash == xid_hash).map(|&(_, id)| id));
        candidates.sort_unstable();
        context.add(Stat::SharedRecord, candidates.len().saturating_sub(1));
        for id in candidates.drain(..) {
            // Each call is answered for its own request, which may differ from the one in the log.
            let own = &self.by_id[&id].record;
            let request = if own == record { Some(applied) } else { Request::from_record(table.kind(), own) };
            if let Some(answer) = table.answer(request.expect("the machine encoded this record")) {
                self.remove(id);
                context.emit(Output::Reply(id, Ok(answer)));
            }
        }
        self.candidates = candidates;
    }

    /// Its record may be written all the same.
    pub fn cancel(&mut self, id: CallId, context: &mut Context) {
        if self.by_id.contains_key(&id) {
            self.remove(id);
            context.count(Stat::CallCancelled);
        }
    }

    /// Gives up on the calls that have waited too long.
    pub fn expire(&mut self, status: Status, context: &mut Context) {
        let now = context.now();
        self.fail(|call| now - call.since >= CALL_LIMIT, status, Stat::CallExpired, context);
    }

    pub fn abandon_all(&mut self, status: Status, context: &mut Context) {
        self.fail(|_| true, status, Stat::CallAbandoned, context);
    }

    fn fail(&mut self, is_due: impl Fn(&Call) -> bool, status: Status, stat: Stat, context: &mut Context) {
        if self.by_id.is_empty() {
            return;
        }
        let mut due: Vec<_> = self.by_id.iter().filter(|(_, call)| is_due(call)).map(|(&id, _)| id).collect();
        due.sort_unstable();
        context.add(stat, due.len());
        for id in due {
            self.remove(id);
            context.emit(Output::Reply(id, Err(Refusal::Unanswered(status))));
        }
    }

    fn remove(&mut self, id: CallId) {
        let call = self.by_id.remove(&id).expect("only a waiting call is ended");
        let entry = self.by_xid.find_entry(call.xid_hash, |&(_, other)| other == id);
        entry.expect("each waiting call is listed under its xid").remove();
        self.bytes -= call.record.len();
        assert_eq!(self.by_id.is_empty(), self.bytes == 0, "the bytes of the waiting calls do not add up");
    }
}
