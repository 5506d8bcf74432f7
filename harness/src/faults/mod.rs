//! Faults: which are asked for, when each comes, and how it is done.

mod inject;
mod list;
mod records;
mod schedule;

pub use inject::Injector;
pub use list::{FaultKind, FaultList};
pub use schedule::{Schedule, Step};
