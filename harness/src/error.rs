//! Why a run cannot take place.

use crate::FaultKind;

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
    pub(crate) fn system(action: &'static str) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }
}
