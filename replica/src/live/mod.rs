//! Watchers, scans and statsd. They work on frozen views of the table, outside the lock and off the follower's thread.

mod cache;
mod feed;
mod retention;
pub mod statsd;
mod update;

pub use feed::{Feed, Places};
pub use retention::expire_old_views;
pub use update::{HeldView, Update};
