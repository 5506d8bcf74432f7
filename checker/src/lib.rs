//! Replays a table's log, and verifies every answer, snapshot and state against it.
//!
//! The log gives the order, so nothing is searched. [`check`] reads the `history` and the `claims`, makes one `pass`
//! over the log with its own `model`, and applies the `rules`. Only if something is wrong does it `explain`.
//! Each shard is checked by itself, and beside the others.

mod attempt;
mod case;
mod check;
mod claims;
mod digest;
mod error;
mod evidence;
mod explain;
mod finding;
mod history;
mod latency;
mod live;
mod model;
mod names;
mod pairing;
mod pass;
mod report;
mod rules;
mod tally;
mod token;
mod trusted_start;
mod values;
mod walk;

pub use check::{Options, check};
pub use error::Error;
pub use evidence::{Evidence, HistoryFile, State, WatchFile};
pub use explain::{
    story::{Nearby, Story},
    trace::{Event, Question, Traced, trace},
};
pub use finding::{Finding, Findings, Group, Rule};
pub use report::{Counts, Delay, Fate, Policy, Report, Snapshot, Unanswered, Verdict};
