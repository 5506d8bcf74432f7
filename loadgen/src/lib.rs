//! The load generator: many logical clients on few connections, each with one request outstanding.
//!
//! Each `worker` thread runs its share of the clients. A client asks the `pace` for its next slot, draws a request
//! from the `workload` or an edge case from `edges`, and has its `session` send it until it is answered. Rows and
//! samples go to the `journal`, whose thread writes the files. The `watchers` run beside all that.
//! Once the load is over, the `probe` asks each replica alone, and puts it through the fixed `cases`.

mod actor;
mod cases;
mod drive;
mod edges;
mod journal;
mod load;
mod pace;
mod plan;
mod probe;
mod route;
mod session;
mod turns;
mod unusual;
mod watchers;
mod worker;
mod workload;

pub use drive::{Driven, Progress, drive};
pub use load::{Arrivals, KeyDistribution, Length, Load, Rate, Replicas, Target};
pub use probe::Prober;
pub use watchers::Watchers;
pub use workload::KEY_PREFIX;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    File(#[from] kafkatable_runfolder::Error),
    #[error("cannot start a thread of the load generator: {0}")]
    Thread(#[from] std::io::Error),
}
