//! The edge cases of keys and client ids: look-alike, empty and long ones.

use kafkatable::{Kind, NAME_MAX_BYTES, Op, Shard};

use super::script::{Call, Case, Name, Step, call, write};
use crate::unusual::{TWINS, Twins};

pub fn all(kind: Kind, shard: Shard) -> Vec<Case> {
    let mut cases: Vec<_> =
        TWINS.iter().flat_map(|twins| [twin_keys(kind, twins), twin_clients(kind, twins)]).collect();
    cases.push(joined_xids(kind));
    if shard != Shard::WHOLE {
        let (what, step) = ("sends a write whose key belongs to another shard", call("client", 1, write(kind, 1)));
        cases.push(Case::new(kind, "key-of-another-shard", what, [Step::Misroute(step)]));
    }
    if shard.holds("") {
        cases.push(on_key(kind, "empty-key", "writes the empty key", Name::Empty));
    }
    let (longest, too_long) = (|ending| Name::Long(NAME_MAX_BYTES, ending), || Name::Long(NAME_MAX_BYTES + 1, ""));
    let by = |client| call(client, 1, write(kind, 1));
    cases.extend([
        longest_key(kind),
        on_key(kind, "key-too-long", "writes a key of one byte more than 64 KiB", too_long()),
        Case::new(kind, "empty-client-id", "sends a write with an empty client id", [by(Name::Empty)]),
        Case::new(
            kind,
            "longest-client-id",
            "sends the same counter under two client ids of 64 KiB that differ in their last byte",
            [by(longest("a")), call(longest("b"), 1, write(kind, 2)), by(longest("a"))],
        ),
        Case::new(
            kind,
            "client-id-too-long",
            "sends a write with a client id of one byte more than 64 KiB",
            [by(too_long())],
        ),
    ]);
    cases
}

fn twin_keys(kind: Kind, &Twins { name, first, second }: &Twins) -> Case {
    let script = [call("client", 1, write(kind, 1)).on(first), call("client", 2, write(kind, 2)).on(second)];
    Case::new(kind, format!("twin-keys-{name}"), format!("writes keys that end in {first:?} and {second:?}"), script)
}

fn twin_clients(kind: Kind, &Twins { name, first, second }: &Twins) -> Case {
    let script = [
        call(first, 1, write(kind, 1)).into(),
        call(second, 1, write(kind, 2)).into(),
        Step::Together(call(first, 2, write(kind, 4)), call(second, 2, write(kind, 8))),
    ];
    let what = format!("sends the same counters under client ids that end in {first:?} and {second:?}");
    Case::new(kind, format!("twin-clients-{name}"), what, script)
}

fn joined_xids(kind: Kind) -> Case {
    let pair =
        |counter, op: Op| Step::Together(call("c1", 10 + counter, op.clone()), call("c11", counter, op).on("other"));
    let mut script = vec![call("client", 1, write(kind, 1)).into()];
    script.extend((1..4).map(|counter| pair(counter, Op::read(kind))));
    script.push(pair(4, write(kind, 2)));
    let what = "sends two xids at once that are equal if client id and counter are joined as text";
    Case::new(kind, "joined-xids", what, script)
}

/// A write of the key. A string is removed again, so that the table stays small.
fn write_of(kind: Kind, key: &Name) -> Vec<Call> {
    let ops = [write(kind, 1)].into_iter().chain((kind == Kind::Strings).then_some(Op::Remove));
    (1..).zip(ops).map(|(counter, op)| call("client", counter, op).on(key.clone())).collect()
}

fn on_key(kind: Kind, name: &str, what: &str, key: Name) -> Case {
    Case::new(kind, name, what, write_of(kind, &key))
}

/// The second key is only read, so the table does not keep it.
fn longest_key(kind: Kind) -> Case {
    let mut script = write_of(kind, &Name::Long(NAME_MAX_BYTES, "a"));
    script.push(call("other", 1, Op::read(kind)).on(Name::Long(NAME_MAX_BYTES, "b")));
    Case::new(kind, "longest-key", "writes a key of 64 KiB, and reads one that differs in its last byte", script)
}
