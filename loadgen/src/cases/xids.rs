//! The edge cases of xids: unusual counters, and requests that arrive twice, late or under a used xid.

use kafkatable::{Kind, Op};

use super::script::{Call, Case, Step, call, write};
use crate::unusual::FIRST_COUNTERS;

/// Pairs on both sides of a change of sign, of the number of digits, and of the widths of bytes, shorts and floats.
#[rustfmt::skip]
const RISING_COUNTERS: [i32; 19] = [
    i32::MIN, -2, -1, 0, 1, 9, 10, 127, 128, 255, 256, 32_767, 32_768, 65_535, 65_536, 1 << 24, (1 << 24) + 1,
    i32::MAX - 1, i32::MAX,
];
/// Two calls that are sent at once may still be served one after the other, so such a step is repeated.
const RACES: i32 = 3;
const LATER_REQUESTS: i32 = 20;

pub fn all(kind: Kind) -> Vec<Case> {
    let ops = [write(kind, 100), Op::read(kind)].into_iter().chain((kind == Kind::Strings).then_some(Op::Remove));
    let mut cases: Vec<_> = ops.flat_map(|op| repeats(kind, &op)).collect();
    cases.extend(FIRST_COUNTERS.map(|counter| first_counter(kind, counter)));
    let own = |counter, number| call("client", counter, write(kind, number));
    cases.extend([
        Case::new(
            kind,
            "rising-counters",
            "raises a client's counter from the lowest to the highest, across the widths of narrower numbers",
            RISING_COUNTERS.into_iter().zip(1..).map(|(counter, number)| own(counter, number)),
        ),
        Case::new(
            kind,
            "equal-writes",
            "sends the same write under several xids",
            [own(1, 1), own(2, 1), call("other", 1, write(kind, 2)), own(3, 1)],
        ),
        Case::new(
            kind,
            "resent-after-many",
            format!("sends a write again after {LATER_REQUESTS} later ones of its client"),
            (1..=1 + LATER_REQUESTS).chain([1]).map(|counter| own(counter, counter)),
        ),
        Case::new(
            kind,
            "read-elsewhere",
            "reads a key right after another replica has answered a write of it",
            (1..=RACES).map(|counter| own(counter, counter).at_peer()),
        ),
    ]);
    cases
}

/// The cases that have a variant for each kind of operation.
fn repeats(kind: Kind, op: &Op) -> Vec<Case> {
    let method = op.method();
    let request = |counter| call("client", counter, op.clone());
    let own_write = |counter| call("client", counter, write(kind, 10 + counter));
    let change = |counter| call("other", counter, write(kind, counter));
    // The key holds a value first, so that a read or a remove has something to find.
    let case = |name: &str, what: &str, script: Vec<Step>| {
        let script = [change(1).into()].into_iter().chain(script);
        Case::new(kind, format!("{name}-{method}"), what.replace("OP", method.name()), script)
    };
    let in_turn = |calls: &[Call]| calls.iter().cloned().map(Step::Send).collect();
    let twice = |second: fn(Call) -> Call| {
        (1..=RACES).map(|counter| Step::Together(request(counter), second(request(counter)))).collect()
    };
    vec![
        case(
            "resent",
            "sends a client's last OP again after the key has changed",
            in_turn(&[request(1), change(2), request(1)]),
        ),
        case(
            "resent-elsewhere",
            "sends a client's last OP again, which another replica answered before the key changed",
            in_turn(&[request(1).at_peer(), change(2), request(1)]),
        ),
        case(
            "resent-late",
            "sends an earlier OP again after its client's next write",
            in_turn(&[request(1), own_write(2), request(1)]),
        ),
        case(
            "skipped-counter",
            "sends a new OP under a counter that its client has skipped",
            in_turn(&[own_write(1), own_write(9), request(5)]),
        ),
        case("xid-reused-by", "sends a new OP under the xid of another write", in_turn(&[own_write(1), request(1)])),
        case(
            "xid-reused-after",
            "sends writes of two keys under the xid of an earlier OP",
            in_turn(&[request(1), own_write(1), own_write(1).on("other")]),
        ),
        case("twice-at-once", "sends the same OP, under one xid, twice at once to one replica", twice(|call| call)),
        case("at-two-replicas", "sends the same OP, under one xid, to two replicas at once", twice(Call::at_peer)),
        case(
            "cancelled",
            "cancels its OP as soon as it is sent, and sends it again",
            vec![Step::Cancel(request(1)), request(1).into(), own_write(2).into()],
        ),
    ]
}

fn first_counter(kind: Kind, first: i32) -> Case {
    let counters = [first, first.saturating_sub(1), first.saturating_add(1), i32::MAX, i32::MIN, first];
    // Equal counters make equal requests, so that each repeat is a true retry.
    let number = |counter| 1 << counters.iter().position(|&other| other == counter).unwrap_or(0);
    let script = counters.map(|counter| call("client", counter, write(kind, number(counter))));
    let what = format!("starts a client at counter {first}, and tries its neighbours, the highest and the lowest");
    Case::new(kind, format!("first-counter-{}", first.to_string().replace('-', "minus-")), what, script)
}
