//! The exit codes of the commands that end in no report. Each is the code of the report that means the same.

use kafkatable_report::Exit;

pub const REFUSED: u8 = Exit::Violation.code();
pub const MISSING: u8 = Exit::Violation.code();
pub const CANNOT_RUN: u8 = Exit::Damage.code();
pub const UNKNOWN: u8 = Exit::Inconclusive.code();
