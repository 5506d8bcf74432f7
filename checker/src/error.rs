//! Why a check cannot take place.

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
