use std::{io, path::PathBuf};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Kafka settings: {0}")]
    Settings(String),
    #[error("cannot reach Kafka at {address}: {reason}")]
    Unreachable { address: String, reason: String },
    #[error("cannot {action} the topic {topic}: {reason}")]
    Request { action: &'static str, topic: String, reason: String },
    #[error("the topic {topic} {problem}")]
    Unfit { topic: String, problem: String },
    #[error("{0}")]
    Table(String),
    #[error("{}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    #[error("{} is damaged at byte {position}: {reason}", path.display())]
    Damaged { path: PathBuf, position: u64, reason: String },
}

impl Error {
    pub fn request(action: &'static str, topic: &str, reason: impl ToString) -> Self {
        Self::Request { action, topic: topic.to_owned(), reason: reason.to_string() }
    }

    /// For `map_err`: names the file that an I/O error is about.
    pub fn file(path: &std::path::Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::File { path: path.to_owned(), reason: error.to_string() }
    }
}
