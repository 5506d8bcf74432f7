//! What a request asks of the table, what comes of that, and where in the log it happens.

use crate::{
    Op,
    wire::{IncResponse, Outcome},
};

/// What a request asks of the table, apart from the xid that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Command<'a> {
    pub key: &'a str,
    pub op: Op<&'a str>,
}

/// What running a command came to. A read has no outcome, since it is answered from the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CommandResult {
    pub outcome: Outcome,
    /// A counter's value after an inc.
    pub count: Option<i32>,
}

impl CommandResult {
    pub const READ: Self = Self { outcome: Outcome::Unspecified, count: None };

    /// What a retry of the request is told, in the form in which snapshots keep it.
    #[inline]
    pub fn saved_at(self, position: Position) -> IncResponse {
        let offset = (self != Self::READ).then_some(position.offset);
        IncResponse { outcome: self.outcome.into(), value: self.count, offset }
    }
}

/// A request's place in the log. Positions are ordered as the requests are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The offset of its record in the operations topic.
    pub offset: i64,
    /// Its place among the requests of that record. A record of counters or strings has only one.
    pub index: u32,
}
