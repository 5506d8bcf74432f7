//! `history.csv`: a row per attempt. Users' own clients write it too, so it is read by column name, as people save it.

mod cells;
mod layout;
mod reader;
mod rows;
#[cfg(test)]
mod tests;
mod writer;

use kafkatable::{
    Answer, NAME_MAX_BYTES, Op, Request, VALUE_MAX_BYTES,
    client::{Code, Failure},
};
pub use reader::{Ending, read};
pub use writer::{HEADER, write};

/// One call to one replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt<'a> {
    pub request: Request<'a>,
    pub replica: &'a str,
    /// In an open loop, when the operation was due.
    pub planned_ns: Option<i64>,
    pub start_ns: i64,
    pub end_ns: i64,
    /// A failure leaves the outcome open.
    pub result: Result<Answer<&'a str>, Code>,
}

/// Whether every replica must accept the request. One beyond the protocol's limits may be accepted or rejected.
#[inline]
pub fn is_within_limits(request: Request<'_>) -> bool {
    (1..=NAME_MAX_BYTES).contains(&request.client.len())
        && request.key.len() <= NAME_MAX_BYTES
        && !matches!(request.op, Op::Set(value) if value.len() > VALUE_MAX_BYTES)
}

/// Whether an attempt that ended with `code` was a rightful rejection. Implementations differ in the code that they
/// give for a request beyond the limits, so any will do, but the call must not hang.
pub fn is_rejection(is_within_limits: bool, code: Code) -> bool {
    !is_within_limits && code != Code::DeadlineExceeded
}

/// Whether the protocol promises that an attempt which ended with `code` ran nothing.
pub fn is_final(code: Code) -> bool {
    Failure { code, message: String::new(), sent: true }.is_final()
}

/// A lookup's `outcome` when it saw a value. Otherwise it is `NOT_FOUND`.
const FOUND: &str = "FOUND";

/// By gRPC code.
const STATUSES: [&str; 17] = [
    "ok",
    "cancelled",
    "unknown",
    "invalid_argument",
    "deadline_exceeded",
    "not_found",
    "already_exists",
    "permission_denied",
    "resource_exhausted",
    "failed_precondition",
    "aborted",
    "out_of_range",
    "unimplemented",
    "internal",
    "unavailable",
    "data_loss",
    "unauthenticated",
];

/// A gRPC code as the `status` column has it.
pub fn status_name(code: Code) -> &'static str {
    STATUSES[code as usize]
}
