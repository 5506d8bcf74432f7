//! Faults: which are asked for, when each comes, and how it is done.

mod inject;
mod kind;
mod list;
mod records;
mod schedule;

pub use inject::Injector;
pub use kind::FaultKind;
pub use list::FaultList;
pub use schedule::{Schedule, ScheduledFault};
