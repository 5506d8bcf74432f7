//! A Kafka broker for first runs, tests and CI gates: one node on loopback, one partition per topic, stored in
//! Kafka's own segment format.
//!
//! It is a fixture. It has no replication, consumer groups or transactions, it does not sync its files, and it stores
//! a batch that a producer sends again a second time, which the protocol allows.

mod admin;
mod connection;
mod error;
pub mod frame;
mod listener;
mod metered;
mod node;
mod records;
mod store;
#[cfg(test)]
mod tests;
mod topic;

pub use error::Error;
pub use listener::Broker;
pub use node::Node;
