//! The files of a run folder, and the latency statistics that `loadgen` and `checker` both compute.

mod clock;
mod edge_case;
pub mod faults;
mod folder;
pub mod history;
pub mod latency;
mod run;
pub mod sheet;
mod threshold;
pub mod watched;

use std::path::{Path, PathBuf};

pub use clock::Clock;
pub use edge_case::EdgeCase;
pub use folder::{RunFolder, StateFile};
pub use run::{Cluster, FORMAT, Generator, Healed, Incident, LeftOut, Run, ShardRun, Watched};
pub use threshold::{Judged, Threshold};

/// A file that cannot be read or written, and why.
#[derive(Debug, thiserror::Error)]
#[error("{}: {reason}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub reason: String,
}

impl Error {
    /// For `map_err`.
    pub fn at<E: ToString>(path: &Path) -> impl Fn(E) -> Self {
        move |reason| Self { path: path.to_owned(), reason: reason.to_string() }
    }
}
