//! How `watch` and `scan` show their updates.

pub mod board;
pub mod print;
pub mod silences;
