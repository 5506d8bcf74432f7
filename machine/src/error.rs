//! Why a replica has to stop.

use std::ops::Range;

/// What an operator can do when the log and the snapshots do not add up.
const REMEDY: &str = "Restore the table from an export (`kafkatable topics restore`)";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kafka(#[from] kafkatable_log::Error),
    #[error(
        "offsets {} to {} of {topic} are missing, and no usable snapshot covers them. {REMEDY}, or have a replica \
         that is still up take a snapshot",
        missing.start, missing.end - 1
    )]
    Gap { topic: String, missing: Range<i64> },
    #[error(
        "{topic} was truncated or made anew: offsets {} to {} are missing, which {witness} has applied. {REMEDY}, \
         or accept the loss with --from-snapshot OFFSET|none",
        missing.start, missing.end - 1
    )]
    Truncated { topic: String, missing: Range<i64>, witness: String },
    #[error(
        "{topic} is another log than the one that {witness} has applied: the records up to offset {offset} differ, \
         so it was truncated or made anew. {REMEDY}, or accept the loss with --from-snapshot OFFSET|none"
    )]
    OtherLog { topic: String, offset: i64, witness: String },
    #[error("{0} has been deleted, and all its offsets are missing. {REMEDY}")]
    Deleted(String),
    #[error("there is no intact snapshot of offset {0}; `kafkatable topics describe` lists the newest")]
    NoSuchSnapshot(i64),
}
