//! `history.csv`: a row per attempt. Users' own clients write it too, so it is read by column name, as people save it.

mod cells;
mod layout;
mod reader;
mod rows;
#[cfg(test)]
mod tests;

use kafkatable_protocol::StatusCode;
pub use kafkatable_protocol::history::{Attempt, HEADER, write};
pub use reader::{Ending, read};

/// Whether an attempt that ended with `code` was a rightful rejection. Implementations differ in the code that they
/// give for a request beyond the limits, so any will do, but the call must not hang.
pub fn is_rejection(is_within_limits: bool, code: StatusCode) -> bool {
    !is_within_limits && code != StatusCode::DeadlineExceeded
}
