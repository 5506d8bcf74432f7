//! A local cluster under load, and the faults to inject into it.
//!
//! The harness judges nothing. [`run`] leaves a run folder, and so does [`visit`] for replicas that are up already,
//! and the checker does the rest.

mod backend;
mod converge;
mod error;
mod faults;
mod link;
mod member;
mod port;
mod process;
mod redact;
mod run;
mod setup;
mod shard_run;
mod stage;
mod visit;

pub use error::Error;
pub use faults::{FaultKind, FaultList};
pub use run::{Phase, run};
pub use setup::{Setup, Template};
pub use visit::{LogCopy, visit};
