//! All decisions of a replica, as a state machine with no thread, lock, clock or socket.
//!
//! A driver gives the [`Machine`] each [`Input`] with the time, and carries out each [`Output`]. The replica drives it
//! with gRPC and librdkafka, and the simulator with a simulated log, network and clock.
//!
//! A call waits in `calls`, while the `appender` has its record written. The `follower` decides which fetched records
//! the `table` applies, and each of those answers the calls under its xid. Scans and watchers wait in `reads`, often
//! for a `barrier`. The `monitor` notices when Kafka is away or the replica lags, and `snapshots` takes turns and
//! recovers.

mod appender;
mod barrier;
mod calls;
mod config;
mod context;
mod error;
mod follower;
mod input;
mod lag;
mod machine;
mod monitor;
mod output;
mod reads;
mod refusal;
mod snapshots;
mod stats;
mod status;
mod table;
mod time;
mod view;

pub use config::{Config, StartFrom, WaitingLimit};
pub use error::Error;
pub use input::{CallId, Epoch, Fetched, Freshness, Input, SpanAnswer};
pub use machine::Machine;
pub use output::Output;
pub use refusal::Refusal;
pub use snapshots::{
    queue::find_entries,
    recovery::{Recovered, recover},
    snapshot::Snapshot,
};
pub use stats::{Stat, Stats};
pub use status::Status;
pub use table::{Answer, Detail, Image, Lineage, Table};
pub use time::{TICK, Time};
pub use view::{EncodedPage, View};
