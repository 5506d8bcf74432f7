//! `history.csv`: a row per attempt. Users' own clients write it too, so it is read by column name, as people save it.

mod cells;
mod layout;
mod reader;
mod rows;
#[cfg(test)]
mod tests;
mod writer;

use kafkatable_protocol::{Answer, Request, StatusCode};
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
    pub result: Result<Answer<&'a str>, StatusCode>,
}

/// Whether an attempt that ended with `code` was a rightful rejection. Implementations differ in the code that they
/// give for a request beyond the limits, so any will do, but the call must not hang.
pub fn is_rejection(is_within_limits: bool, code: StatusCode) -> bool {
    !is_within_limits && code != StatusCode::DeadlineExceeded
}

/// A lookup's `outcome` when it saw a value. Otherwise it is `NOT_FOUND`.
const FOUND: &str = "FOUND";
