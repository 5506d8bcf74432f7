//! The load generator: many logical clients on few connections, each with one request outstanding.
//!
//! Each `worker` thread runs its share of the clients. A client asks the `pace` for its next slot, draws a request
//! from the `workload` or an edge case from `edges`, and its `session` sends that through the library's
//! [`Client`](kafkatable::Client), which does all retries and failover. Rows and samples go to the `journal`, whose
//! thread writes the files. The `watchers` run beside all that.
//! Once the load is over, the `probe` asks each replica alone, and puts it through the fixed `cases`.

mod actor;
mod cases;
mod context;
mod drive;
mod edge_state;
mod edges;
mod error;
mod journal;
mod load;
mod pace;
mod plan;
mod probe;
mod session;
mod turns;
mod unusual;
mod watchers;
mod worker;
mod workload;

pub use drive::{Driven, Progress, drive};
pub use error::Error;
pub use load::{Arrivals, KeyDistribution, Length, Load, Rate, Replicas, Target};
pub use probe::Prober;
pub use watchers::Watchers;
pub use workload::KEY_PREFIX;
