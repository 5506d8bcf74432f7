//! Runs real machines and real clients on a simulated log, network and clock, and has the real checker judge them.
//!
//! A seed gives a [`Scenario`]: a setup and a list of faults. [`simulate`] plays it on one thread, on a tokio runtime
//! whose clock is paused and jumps to the next timer, so the same scenario always gives the same run.
//!
//! All state is in the `world`. Tasks act on it: each `replica`, the `clients` with their `network`, the `operator`,
//! and one that `inject`s each fault. `phases` heals the world and requires progress, and `judge` runs the checker.

mod batch;
mod clients;
mod coverage;
mod fault;
mod inject;
mod judge;
mod network;
mod operator;
mod panics;
mod phases;
mod plant;
mod replica;
mod scenario;
mod shrink;
mod simulate;
mod story;
mod violation;
mod watchers;
mod world;

pub use batch::{Summary, simulate_seeds};
pub use coverage::{Coverage, Milestone};
pub use fault::{FOREVER, Fault, FaultKind};
pub use scenario::{Scenario, Setup};
pub use shrink::shrink;
pub use simulate::{Outcome, simulate};
pub use story::tell;
pub use violation::{Promise, Violation};
