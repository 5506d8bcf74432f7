//! The fixed edge cases that `run` puts every replica through. Nothing is judged here; the checker does that.
//!
//! A case is a `script` of steps, and the `player` sends them. The other modules list the cases.

mod counters;
mod names;
mod player;
mod script;
mod strings;
mod xids;

use kafkatable::{Kind, Shard};
pub use player::Player;
pub use script::Case;

/// Large values come before long names, which stay in the table, so that the table never holds both.
pub fn all(kind: Kind, shard: Shard) -> Vec<Case> {
    let of_values = match kind {
        Kind::Counters => counters::all(),
        Kind::Strings => strings::all(),
    };
    [of_values, xids::all(kind), names::all(kind, shard)].into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kafkatable::{NAME_MAX_BYTES, Op, Shards, VALUE_MAX_BYTES};

    use super::{script::Step, *};

    #[test]
    fn names_are_unique_and_only_a_misrouted_key_leaves_its_shard() {
        for kind in [Kind::Counters, Kind::Strings] {
            for shard in Shards::new(3).unwrap().all() {
                let cases = all(kind, shard);
                let names: BTreeSet<_> = cases.iter().map(|case| &case.name).collect();
                assert!(names.len() == cases.len() && names.iter().all(|name| !name.contains('/')));
                for case in &cases {
                    let steps = case.steps_for("r1", 0, shard);
                    let strays = steps.iter().flat_map(Step::calls).filter(|call| !shard.holds(&call.key));
                    assert_eq!(strays.count(), usize::from(case.name == "key-of-another-shard"), "{}", case.name);
                }
            }
        }
    }

    #[test]
    fn each_size_limit_is_reached_from_both_sides() {
        let cases = all(Kind::Strings, Shard::WHOLE);
        let steps: Vec<_> = cases.iter().flat_map(|case| case.steps_for("r1", 0, Shard::WHOLE)).collect();
        let calls = || steps.iter().flat_map(Step::calls);
        for bytes in [0, NAME_MAX_BYTES, NAME_MAX_BYTES + 1] {
            assert!(calls().any(|call| call.key.len() == bytes), "a key of {bytes} bytes");
            assert!(calls().any(|call| call.client.len() == bytes), "a client id of {bytes} bytes");
        }
        for bytes in [0, VALUE_MAX_BYTES, VALUE_MAX_BYTES + 1] {
            assert!(calls().any(|call| matches!(&call.op, Op::Set(value) if value.len() == bytes)), "{bytes} bytes");
        }
    }
}
