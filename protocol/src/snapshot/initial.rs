//! The empty snapshot of a new table.

use super::{Header, Writer};

/// The author of the empty snapshot that a new table starts with.
pub const INITIALIZER: &str = "initializer";

/// The snapshot that a new table starts with. Some Java replicas need it.
pub fn initial() -> Vec<u8> {
    Writer::new(&Header { replica: INITIALIZER.to_owned(), offset: -1, ordering_offset: -1, seal: None }).finish()
}
