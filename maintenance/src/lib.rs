//! Trimming and restoring. Both make a snapshot the only source of a state, so both first hold it against a replay.
//!
//! They work through the traits of `kafkatable-log`, so the simulator runs the same code as the command line.

mod cuts;
mod error;
mod restore;
mod trim;
mod verify;

pub use error::Error;
pub use restore::{Restore, Restored};
pub use trim::{Cut, JavaReplicas, Trim};
pub use verify::Progress;
