//! Reads that write nothing. They work on frozen views of the table, outside the lock and off the follower's thread.

mod cache;
mod feed;
mod retention;
pub mod statsd;
mod step;

pub use feed::{Feed, Places};
pub use retention::expire_old_views;
pub use step::{Step, View};
