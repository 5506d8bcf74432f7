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
pub use scan::scan_once;
pub(crate) use scan::scan_shards;
pub use watch::Watch;

use crate::{Kind, Shard, Value};

/// How long changes are gathered unless a watcher says otherwise.
pub const INTERVAL_DEFAULT: Duration = Duration::from_millis(100);
/// The longest that a replica leaves a watcher without a page.
pub const HEARTBEAT: Duration = Duration::from_secs(2);

/// One shard's state as of one offset, or the step to it from that shard's update before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update<V = i32> {
    /// Shards have logs of their own, so offsets of different ones cannot be compared.
    pub shard: Shard,
    /// The last offset that it includes, or -1.
    pub offset: i64,
    /// Whether it replaces all of its shard's keys. Otherwise a key that is absent is unchanged.
    pub whole: bool,
    /// Each key's value, in no particular order.
    pub values: Vec<(String, V)>,
    /// The strings that are gone.
    pub removed: Vec<String>,
}

/// What a reader takes the values for: `i32` for counters, `String` for strings, or [`Value`] for either.
pub trait Content: Clone + Send + 'static {
    /// The kind of table that it needs.
    const KIND: Option<Kind>;

    fn from_value(value: Value) -> Option<Self>;
}

impl Content for i32 {
    const KIND: Option<Kind> = Some(Kind::Counters);

    fn from_value(value: Value) -> Option<Self> {
        value.count()
    }
}

impl Content for String {
    const KIND: Option<Kind> = Some(Kind::Strings);

    fn from_value(value: Value) -> Option<Self> {
        value.text()
    }
}

impl Content for Value {
    const KIND: Option<Kind> = None;

    fn from_value(value: Value) -> Option<Self> {
        Some(value)
    }
}
