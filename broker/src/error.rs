//! Why a broker cannot start.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on port {port}: {cause}")]
    Listen { port: u16, cause: io::Error },
    #[error(transparent)]
    Storage(#[from] kafkatable_log::Error),
}
