//! What the statistics are computed from.

use kafkatable_protocol::Method;

/// One operation, with all its attempts.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub method: Method,
    /// The one that answered, or else the last that was asked.
    pub replica: u16,
    pub planned_ns: i64,
    pub sent_ns: i64,
    /// When it was answered, or given up.
    pub end_ns: i64,
    pub answered: bool,
    pub failed_attempts: u32,
}
