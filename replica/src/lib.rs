//! The replica: gRPC, librdkafka and timers around the machine of `kafkatable-machine`, which makes all decisions.
//!
//! The `driver` holds the machine under one lock, and hands its outputs on. `serve` turns calls into inputs, and each
//! of the `workers` is a thread that does one kind of work on Kafka. `live` paces the updates of watchers, scans and
//! statsd, which are made from frozen views outside the lock.

mod config;
mod driver;
mod error;
mod limits;
mod live;
mod metrics;
mod serve;
mod shared;
mod start;
mod workers;

pub use config::{Config, ServerTls, Statsd};
pub use error::Error;
pub use kafkatable_machine::StartFrom;
pub use start::run;
