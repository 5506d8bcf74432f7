//! The replica.
//!
//! A call is written to the log by the `appender`, read back by the `follower`, applied to the pure `table`, and then
//! answered from `calls`. The `watchdog` notices when Kafka is away, and `snapshots` takes turns and recovers.
//! `live` makes frozen views of the table into updates for watchers, scans and statsd.

mod appender;
mod calls;
mod config;
mod error;
mod follower;
mod live;
mod metrics;
mod serve;
mod shared;
mod snapshots;
mod start;
mod table;
mod watchdog;

pub use config::{Config, ServerTls, StartFrom, Statsd};
pub use error::Error;
pub use snapshots::restore::{Restored, restore};
pub use start::run;
