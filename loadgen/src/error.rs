//! Why the generator could not run.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] kafkatable_runfolder::Error),
    #[error("cannot start a thread of the load generator: {0}")]
    Thread(#[from] std::io::Error),
}
