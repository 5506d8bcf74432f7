//! Why a request got no answer.

use std::fmt;

use super::{Address, Failure, InvalidAddress};
use crate::{Description, Kind, Op, Shard, Shards, Xid};

/// Only after [`Unknown`](Self::Unknown) may the request have run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no replica was given")]
    NoReplicas,
    #[error(transparent)]
    Address(#[from] InvalidAddress),
    /// The request did not run.
    #[error("{replica} rejected the request: {failure}")]
    Rejected { replica: Address, failure: Failure },
    /// The request did not run: it never left this machine.
    #[error("no replica could be reached; the last was {replica}: {failure}")]
    Unreachable { replica: Address, failure: Failure },
    /// The request did not run: it never left this machine. Other shards may well be up.
    #[error("no replica of shard {shard} could be reached; the last attempt, at {replica}, ended with: {failure}")]
    ShardDown { shard: Shard, replica: Address, failure: Failure },
    #[error("none of the replicas that were given holds shard {0}")]
    NoHolder(Shard),
    #[error("the replicas are of different tables: {} holds {}, and {} holds {}", first.0, first.1, second.0, second.1)]
    Mixed { first: Box<(Address, Description)>, second: Box<(Address, Description)> },
    #[error("{}", .0.refusal())]
    WrongKind(Kind),
    #[error("the table has {0} shards, so no one offset covers it; use scan_shards")]
    Sharded(Shards),
    /// A scan changes nothing, so it can simply be repeated.
    #[error("{}no replica gave a whole scan; the last attempt, at {replica}, ended with: {failure}", shard.label())]
    Incomplete { shard: Shard, replica: Address, failure: Failure },
    /// A watch was turned away for as long as a request is retried. It goes on trying if it is asked again.
    #[error("{}{replica} keeps refusing the watch: {failure}", shard.label())]
    WatchRefused { shard: Shard, replica: Address, failure: Failure },
    /// What a watch has told of this shard no longer holds. If it is asked again, it starts over with the whole state.
    #[error("{}the log now ends before offset {offset}, so the table was restored or made anew", shard.label())]
    Rewound { shard: Shard, offset: i64 },
    /// The request may or may not run. To learn which, pass `request` to [`Client::retry`](super::Client::retry).
    #[error("the outcome is unknown; the last attempt, at {replica}, ended with: {failure}")]
    Unknown { xid: Xid, request: Box<Unanswered>, replica: Address, failure: Failure },
    /// This call ran nothing, though an earlier one under the same xid may have.
    #[error("stale xid: the client has already used a higher counter, or this one for another request")]
    Stale { xid: Xid },
}

/// A request whose outcome is unknown, with all that a retry has to repeat.
#[derive(Clone, PartialEq, Eq)]
pub struct Unanswered {
    pub xid: Xid,
    pub key: String,
    pub op: Op,
}

/// Errors end up in logs, so this leaves out the key and the value.
impl fmt::Debug for Unanswered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unanswered").field("xid", &self.xid).field("method", &self.op.method()).finish_non_exhaustive()
    }
}
