//! A local cluster under load, and the faults to inject into it.
//!
//! The harness judges nothing. [`run`] leaves a run folder, and so does [`drive_external`] for replicas that are
//! up already. The checker does the rest.

mod backend;
mod cluster;
mod converge;
mod error;
mod external;
mod faults;
mod link;
mod member;
mod port;
mod process;
mod redact;
mod run;
mod setup;
mod shard_run;

pub use error::Error;
pub use external::{LogCopy, drive_external};
pub use faults::{FaultKind, FaultList};
pub use run::{Phase, run};
pub use setup::{Setup, Template};
