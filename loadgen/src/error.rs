//! Why the generator could not run.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] kafkatable_runfolder::Error),
    /// The replicas say that they hold something else than the load is for.
    #[error(transparent)]
    Client(#[from] kafkatable::client::Error),
    #[error("cannot start a thread of the load generator: {0}")]
    Thread(#[from] std::io::Error),
}
