//! The replica.
//!
//! A call is written to the log by the `appender`, read back by the `follower`, applied to the pure `table`, and then
//! answered from `calls`. A read with no record of its own waits for a `barrier`. The `watchdog` notices when Kafka is
//! away or the replica has too much `lag`, and `snapshots` takes turns and recovers.
//! `live` makes frozen views of the table into updates for watchers, scans and statsd.

mod appender;
mod barrier;
mod calls;
mod config;
mod error;
mod follower;
mod lag;
mod limits;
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
pub use snapshots::restore::{Basis, Restored, restore};
pub use start::run;
