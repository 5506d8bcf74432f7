//! Why a request, or one attempt at it, got no answer.

use std::time::Duration;

use super::{Address, Code, Holding};
use crate::{Kind, Shard, Shards, Xid, text::Printable};

/// Only after [`Unknown`](Self::Unknown) may the request have run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no replica was given")]
    NoReplicas,
    #[error("{0:?} is not an address of the form HOST:PORT")]
    Address(String),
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
    Mixed { first: Box<(Address, Holding)>, second: Box<(Address, Holding)> },
    #[error("{}", .0.refusal())]
    WrongKind(Kind),
    #[error("the table has {0} shards, so no one offset covers it; use scan_shards")]
    Sharded(Shards),
    /// A scan changes nothing, so it can simply be repeated.
    #[error("{}no replica gave a whole scan; the last attempt, at {replica}, ended with: {failure}", shard.label())]
    Incomplete { shard: Shard, replica: Address, failure: Failure },
    /// The request may or may not run. Only a retry under `xid` is safe: see [`Client::resume_at`](super::Client::resume_at).
    #[error("the outcome is unknown; the last attempt, at {replica}, ended with: {failure}")]
    Unknown { xid: Xid, replica: Address, failure: Failure },
    /// This call ran nothing, though an earlier one under the same xid may have.
    #[error("stale xid: the client has already used a higher counter, or this one for another request")]
    Stale { xid: Xid },
}

/// Why an attempt got no answer.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{} ({code:?})", Printable(message))]
pub struct Failure {
    pub code: Code,
    pub message: String,
    /// False if the request is known not to have left this machine.
    pub sent: bool,
}

impl Failure {
    pub(crate) fn new(code: Code, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), sent: true }
    }

    pub(crate) fn late(limit: Duration) -> Self {
        Self::new(Code::DeadlineExceeded, format_args!("no answer within {limit:.1?}"))
    }

    pub(super) fn unsent(error: std::io::Error) -> Self {
        Self { sent: false, ..Self::new(Code::Unavailable, error) }
    }

    /// Whether the replica turned the request down unrun, as any other would.
    pub fn is_final(&self) -> bool {
        use Code::*;
        matches!(
            self.code,
            InvalidArgument | OutOfRange | Unimplemented | Unauthenticated | PermissionDenied | FailedPrecondition
        )
    }
}

impl From<h2::Error> for Failure {
    fn from(error: h2::Error) -> Self {
        Self::new(Code::Unavailable, error)
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        Self::new(Code::Internal, error)
    }
}
