//! The interfaces through which snapshots are written, and tables are trimmed and restored.

use std::collections::BTreeSet;

use crate::{Error, Topic, Topics};

/// Writes single records to topics, by their names.
pub trait Append {
    /// The longest record that the topic takes.
    fn record_max_bytes(&mut self, topic: &str) -> Result<usize, Error>;

    /// Returns the record's offset, if this writer learns it. After an error the record may be there all the same.
    fn append(&mut self, topic: &str, record: &[u8]) -> Result<Option<i64>, Error>;
}

/// Makes and trims topics. Its appends return their offsets.
pub trait Admin: Append {
    fn topic_names(&mut self) -> Result<BTreeSet<String>, Error>;

    /// Creates `which` of the topics and waits until they can be used. Returns those that did not exist.
    fn create_topics(&mut self, topics: &Topics, which: &[Topic]) -> Result<Vec<Topic>, Error>;

    /// Drops the records before `offset`.
    fn trim(&mut self, topic: &str, offset: i64) -> Result<(), Error>;
}
