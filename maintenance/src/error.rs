#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Log(#[from] kafkatable_log::Error),
    #[error(transparent)]
    Check(#[from] kafkatable_checker::Error),
    #[error(transparent)]
    Recovery(#[from] kafkatable_machine::Error),
    #[error("nothing was trimmed: {0}")]
    Trim(String),
    #[error("cannot restore: {0}")]
    Restore(String),
}
