//! Reads that take no xid: pushed changes, and whole scans.
//!
//! ```
//! use kafkatable::{Client, live::{self, Mirror}};
//!
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/example_table.rs"));
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let replicas = example_table(kafkatable::Kind::Counters, 1).await;
//! let mut client = Client::new(&replicas)?;
//! let mut watch = client.watch("fruit/", live::INTERVAL_DEFAULT);
//! let mut mirror = Mirror::default();
//! let reader = mirror.reader(); // for other threads
//! _ = client.inc("fruit/apples", 3).await?;
//! while reader.view().get("fruit/apples") != Ok(3) {
//!     mirror.apply(watch.next().await?)?;
//! }
//! assert_eq!(client.scan("fruit/").await?.values, [("fruit/apples".to_owned(), 3)]);
//! # Ok(()) }
//! ```

mod mirror;
mod pages;
mod scan;
mod update;
mod watch;

pub use kafkatable_protocol::page::{HEARTBEAT, INTERVAL_DEFAULT, PageWriter};
pub use mirror::{Mirror, NotReported, Reader, Refused, View};
pub use scan::scan_once;
pub(crate) use scan::scan_shards;
pub use update::{Content, Update};
pub use watch::Watch;
