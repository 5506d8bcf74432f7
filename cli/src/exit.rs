//! The exit codes of the commands that end in no report. A report gives its own, with the same meanings.

pub const REFUSED: u8 = 1;
pub const MISSING: u8 = 1;
pub const CANNOT_RUN: u8 = 2;
pub const UNKNOWN: u8 = 3;
