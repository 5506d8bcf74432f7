//! Which requests a replica accepts in a call. The log itself takes any.

use crate::{Kind, Op, Request, Shard, StatusCode};

/// The longest key, and the longest client id, that a replica accepts in a call.
pub const NAME_MAX_BYTES: usize = 64 * 1024;
/// The longest value that a replica accepts in a set.
pub const VALUE_MAX_BYTES: usize = 512 * 1024;

/// Why no replica of a shard accepts a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unacceptable {
    #[error("{}", .0.refusal())]
    OtherKind(Kind),
    /// Such calls would all count as one client, and all but the first be dropped as duplicates.
    #[error("a call needs an xid with a client id that is not empty")]
    NoClient,
    #[error("the {what} has {bytes} bytes; the limit is {limit_bytes} ({} KiB)", limit_bytes >> 10)]
    TooLong { what: &'static str, bytes: usize, limit_bytes: usize },
    #[error("the key belongs to shard {right}, and this replica holds shard {held}")]
    OtherShard { right: Shard, held: Shard },
}

impl Unacceptable {
    pub fn code(self) -> StatusCode {
        match self {
            Self::OtherKind(_) => StatusCode::Unimplemented,
            Self::NoClient | Self::TooLong { .. } => StatusCode::InvalidArgument,
            Self::OtherShard { .. } => StatusCode::FailedPrecondition,
        }
    }
}

impl Request<'_> {
    /// Holds the request to the protocol's limits. Other implementations may accept one that is beyond them.
    #[inline]
    pub fn check_limits(&self) -> Result<(), Unacceptable> {
        if self.client.is_empty() {
            return Err(Unacceptable::NoClient);
        }
        let value = if let Op::Set(value) = self.op { value } else { "" };
        let lengths = [
            ("key", self.key.len(), NAME_MAX_BYTES),
            ("client id", self.client.len(), NAME_MAX_BYTES),
            ("value", value.len(), VALUE_MAX_BYTES),
        ];
        match lengths.into_iter().find(|&(_, bytes, limit_bytes)| bytes > limit_bytes) {
            Some((what, bytes, limit_bytes)) => Err(Unacceptable::TooLong { what, bytes, limit_bytes }),
            None => Ok(()),
        }
    }

    /// Whether a replica of this kind and shard accepts the request.
    #[inline]
    pub fn check(&self, kind: Kind, held: Shard) -> Result<(), Unacceptable> {
        if self.op.method().kind() != kind {
            return Err(Unacceptable::OtherKind(kind));
        }
        self.check_limits()?;
        match held.shards().of_key(self.key) {
            right if right == held => Ok(()),
            right => Err(Unacceptable::OtherShard { right, held }),
        }
    }
}
