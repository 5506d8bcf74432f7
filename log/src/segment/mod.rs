//! Kafka's own format for a log on disk: `<topic>-0/<first offset>.log`, each file a row of record batches.

mod batch;
mod compression;
mod file;
mod partition;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};

pub use batch::{Batch, HEADER_BYTES, Header};
pub use file::{Next, SegmentFile};
pub use partition::Partition;
pub use writer::Writer;

/// The largest batch that is read, before and after decompression. Kafka's default limit is 1 MB, compressed.
const BATCH_MAX_BYTES: usize = 128 << 20;

/// What is wrong with a batch.
type Defect = &'static str;

/// The file in a partition's folder whose records start at `offset`.
pub fn path(folder: &Path, offset: i64) -> PathBuf {
    folder.join(format!("{offset:020}.log"))
}
