//! All state of a run, and the handle through which its tasks reach it.

mod era;
mod handle;
mod process;
mod state;
mod step;
mod store;

pub use era::{Era, delivery};
pub use handle::{Sim, sleep_ms};
pub use process::{Process, ProcessId, Request, Waiter};
pub use state::{Backup, World, replica_name};
pub use store::{Author, Slot, Store};
