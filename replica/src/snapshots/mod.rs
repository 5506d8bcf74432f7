//! Snapshots: whose turn it is, publishing one, and starting from one.

mod budget;
pub mod publisher;
pub mod recovery;
pub mod restore;
pub mod turns;
