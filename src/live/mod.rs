//! Reads that write nothing to the log: pushed changes, and whole scans.
//!
//! ```no_run
//! use kafkatable::{Client, live::{self, Mirror}};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let mut watch = Client::new(["localhost:3333", "localhost:3334"])?.watch("fruit/", live::INTERVAL_DEFAULT);
//! let mut mirror = Mirror::default();
//! let reader = mirror.reader();
//! std::thread::spawn(move || println!("{}", reader.view().get("fruit/apples")));
//! loop {
//!     mirror.apply(watch.next().await?)?;
//! }
//! # }
//! ```

mod mirror;
mod pages;
mod scan;
mod watch;

use std::time::Duration;

pub use mirror::{Mirror, Reader, Refused, View};
pub use pages::PageWriter;
pub(crate) use scan::scan;
pub use scan::scan_once;
pub use watch::Watch;

/// How long changes are gathered unless a watcher says otherwise.
pub const INTERVAL_DEFAULT: Duration = Duration::from_millis(100);
/// The longest that a replica leaves a watcher without a page.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// The state as of one offset, or the step to it from the update before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    /// The last offset that it includes, or -1.
    pub offset: i64,
    /// Whether it replaces all that came before. Otherwise a key that is absent is unchanged.
    pub whole: bool,
    /// Each key's value, in no particular order.
    pub values: Vec<(String, i32)>,
}
