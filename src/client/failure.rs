//! Why one attempt got no answer.

use std::time::Duration;

use super::Code;
use crate::{StatusCode, text::Printable};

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
    /// The failure of a request that may have reached the replica.
    pub fn new(code: Code, message: impl ToString) -> Self {
        Self { code, message: message.to_string(), sent: true }
    }

    pub(crate) fn late(limit: Duration) -> Self {
        Self::new(Code::DeadlineExceeded, format_args!("no answer within {limit:.1?}"))
    }

    /// The failure of a request that never left this machine, as when a connection is refused.
    pub fn unsent(error: impl ToString) -> Self {
        Self { sent: false, ..Self::new(Code::Unavailable, error) }
    }

    /// The code as a history has it.
    #[inline]
    pub fn status(&self) -> StatusCode {
        StatusCode::from_number(self.code as i32)
    }

    /// Whether the replica turned the request down without running it, as any other replica would.
    pub fn is_final(&self) -> bool {
        self.status().is_final()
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
