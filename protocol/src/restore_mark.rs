//! The first record of a restored table's log. It has no item, so other implementations skip it.
//!
//! It says that the table did not begin empty, until the restore trims it away. It also has a hash of the restored
//! state, so that a replica of a table that was restored earlier under this name does not take the new log for its own.

use xxhash_rust::xxh3::xxh3_64;

/// The tag and the length of field 15, and then the text that the field begins with. The hash follows.
const START: &[u8] = b"\x7a\x10restored";

/// `state` is an encoded snapshot of the restored state.
pub fn record(state: &[u8]) -> Vec<u8> {
    [START, &xxh3_64(state).to_le_bytes()].concat()
}

pub fn is_in(record: &[u8]) -> bool {
    record.starts_with(START)
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::wire::PublishedItem;

    #[test]
    fn a_mark_is_a_message_without_an_item_and_differs_with_the_state() {
        let [one, other] = [b"a", b"b"].map(|state| record(state));
        assert_eq!(PublishedItem::decode(&one[..]), Ok(PublishedItem { item: None }));
        assert!(is_in(&one) && one != other && !is_in(b""));
    }
}
