//! Has the checker hold a log's snapshots against a replay.

use kafkatable_checker::{Evidence, Options, Snapshot, check};
use kafkatable_log::Log;

use crate::Error;

/// Told now and then how many offsets have been replayed, of how many.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// All snapshots of one shard, by offset.
pub fn verify_snapshots(log: &mut impl Log, log_is_live: bool, progress: Progress<'_>) -> Result<Vec<Snapshot>, Error> {
    let options = Options { list_snapshots: true, is_partial: true, progress: Some(progress), ..Options::default() };
    Ok(check(&Evidence { log_is_live, ..Evidence::default() }, std::slice::from_mut(log), &options)?.snapshots)
}
