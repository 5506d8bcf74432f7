//! Why a call or a read gets no answer.

use kafkatable_protocol::{StatusCode, Unacceptable};

use crate::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unacceptable(#[from] Unacceptable),
    #[error("the request has {bytes} bytes, and the topic's max.message.bytes leaves room for {limit_bytes}")]
    TooLong { bytes: usize, limit_bytes: usize },
    #[error("too many calls are waiting; retry with the same xid")]
    Overloaded,
    /// A call that may or may not run.
    #[error("{}; retry with the same xid", .0.reason())]
    Unanswered(Status),
    #[error("{}", .0.reason())]
    NotServing(Status),
    #[error("the replica cannot prove that it is up to date")]
    Unproven,
    #[error("the log ends at offset {last}, before minOffset {wanted}; the table may have been restored or made anew")]
    Rewound { last: i64, wanted: i64 },
}

impl Refusal {
    pub fn code(self) -> StatusCode {
        match self {
            Self::Unacceptable(reason) => reason.code(),
            Self::TooLong { .. } => StatusCode::InvalidArgument,
            Self::Overloaded => StatusCode::ResourceExhausted,
            Self::Unanswered(_) | Self::NotServing(_) | Self::Unproven => StatusCode::Unavailable,
            Self::Rewound { .. } => StatusCode::OutOfRange,
        }
    }
}
