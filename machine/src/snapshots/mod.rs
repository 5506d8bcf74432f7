//! Snapshots: whose turn it is, publishing one, and starting from one.

mod budget;
pub mod publisher;
pub mod queue;
pub mod recovery;
pub mod schedule;
pub mod snapshot;
