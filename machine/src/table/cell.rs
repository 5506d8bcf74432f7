//! What the kinds of table have in common.

use kafkatable_protocol::Value;

/// What a kind of table keeps for a key.
pub trait Cell: PartialEq {
    fn value(&self) -> Value<&str>;
}
