//! Replays a table's log, and verifies every answer, snapshot and state against it.
//!
//! The log gives the order, so nothing is searched. [`check`] reads the `history` and the `claims`, makes one `pass`
//! over the log with its own `model`, and applies the `rules`. Only if something is wrong does it `explain`.
//! Each shard is checked by itself, and beside the others.

mod check;
mod claims;
mod digest;
mod evidence;
mod explain;
mod finding;
mod history;
mod latency;
mod ledger;
mod live;
mod model;
mod names;
mod pass;
mod report;
mod row;
mod rules;
mod tally;
mod token;
mod trusted_start;
mod values;
mod walk;

pub use check::{Options, check};
pub use evidence::{Evidence, HistoryFile, State, WatchFile};
pub use explain::{
    story::{Nearby, Story},
    trace::{Event, Question, Traced, trace},
};
pub use finding::{Finding, Findings, Group, Rule};
pub use report::{Counts, Delay, Fate, Policy, Report, Snapshot, Unanswered, Verdict};

/// Input that cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] kafkatable_runfolder::Error),
    #[error(transparent)]
    Log(#[from] kafkatable_log::Error),
    #[error("{what} is of a table of {other}, but the log is of {shape}")]
    OtherTable { what: String, other: kafkatable_protocol::Shape, shape: kafkatable_protocol::Shape },
    #[error(
        "this copy of the log has only the keys and client ids under {kept:?}, so {what} cannot be checked against it; \
         give --kafka or --log"
    )]
    Redacted { kept: String, what: String },
    #[error("{source_name} is not a replica's state: {flaw}")]
    State { source_name: String, flaw: kafkatable_protocol::snapshot::Flaw },
}
