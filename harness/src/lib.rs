//! A local cluster under load, and the faults to inject into it.
//!
//! The harness judges nothing. [`run`] leaves a run folder, and so does [`visit`] for replicas that are up already,
//! and the checker does the rest.

mod backend;
mod converge;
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

pub use faults::{FaultKind, FaultList};
pub use run::{Phase, run};
pub use setup::{Setup, Template};
pub use visit::{LogCopy, visit};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafkatable_log::Error),
    #[error(transparent)]
    File(#[from] kafkatable_runfolder::Error),
    #[error(transparent)]
    Load(#[from] kafkatable_loadgen::Error),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: std::io::Error },
    #[error("the fault {fault} cannot be injected: {reason}")]
    Fault { fault: FaultKind, reason: &'static str },
    #[error("{process} {problem}")]
    Process { process: String, problem: String },
    #[error("interrupted before the load began")]
    Interrupted,
}

impl Error {
    fn system(action: &'static str) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }
}
