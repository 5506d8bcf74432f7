//! The edge cases of strings: missing, empty, look-alike and large values.

use kafkatable::{
    Kind::Strings,
    NAME_MAX_BYTES,
    Op::{Remove, Set},
    VALUE_MAX_BYTES,
    text::grouped,
};

use super::script::{Case, Name, call};
use crate::unusual::TWINS;

/// Around the widths of varints and shorts, and the limit.
const VALUE_BYTES: [usize; 7] = [127, 128, 16_384, 65_535, 65_536, VALUE_MAX_BYTES, VALUE_MAX_BYTES + 1];

pub fn all() -> Vec<Case> {
    let set = |value: &str| Set(value.to_owned());
    let mut cases = vec![
        Case::of_ops(
            Strings,
            "empty-value",
            "sets a new key, and a used one, to the empty string",
            [set(""), set("x"), set(""), Remove],
        ),
        Case::of_ops(
            Strings,
            "missing-key",
            "removes a key that was never set, and a key twice",
            [Remove, set("x"), Remove, Remove, set("y")],
        ),
    ];
    cases.extend(TWINS.map(|twins| {
        let what = format!("sets a key to {:?}, and then to {:?}", twins.first, twins.second);
        Case::of_ops(Strings, format!("twin-values-{}", twins.name), what, [set(twins.first), set(twins.second)])
    }));
    cases.extend(VALUE_BYTES.map(|bytes| {
        let what = format!("replaces a short value with one of {} bytes, and removes it", grouped(bytes as u64));
        Case::of_ops(Strings, format!("value-of-{bytes}-bytes"), what, [set("x"), Set(value_of(bytes)), Remove])
    }));
    let longest = || Name::Long(NAME_MAX_BYTES, "");
    let script = [call(longest(), 1, Set(value_of(VALUE_MAX_BYTES))), call("client", 1, Remove)];
    let what = "sends a set whose key, client id and value all have the greatest length";
    cases.push(Case::new(Strings, "largest-request", what, script.map(|call| call.on(longest()))));
    cases
}

/// Its characters have one to four bytes, and no part of it repeats another.
fn value_of(bytes: usize) -> String {
    let mut value = String::with_capacity(bytes);
    for piece in (0..).map(|number| format!("{number}é€\u{1f34e}")) {
        if value.len() + piece.len() > bytes {
            break;
        }
        value += &piece;
    }
    let padding = ".".repeat(bytes - value.len());
    value + &padding
}
