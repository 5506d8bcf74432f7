//! The edge cases of counters: amounts, and both ends of a value's range.

use kafkatable::{Kind::Counters, Op::Inc};

use super::script::{Case, Step, call};
use crate::unusual::AMOUNTS;

const MAX: i32 = i32::MAX;

pub fn all() -> Vec<Case> {
    let mut cases = vec![
        incs(
            "maximum",
            "takes a value to exactly 2,147,483,647, adds 1 and 0, and goes back to 0",
            &[MAX - 1, 1, 1, 0, -MAX],
        ),
        incs(
            "past-maximum",
            "adds amounts that would take a value past 2,147,483,647",
            &[5, MAX, MAX - 4, MAX - 6, 2, MAX],
        ),
        incs("zero", "takes a value to exactly 0, and then adds -1 and 0", &[5, -5, -1, 0, 1]),
        incs("below-zero", "adds amounts that would take a value below 0", &[5, -6, -MAX]),
        incs(
            "lowest-amount",
            "adds -2,147,483,648 to 0, to 5 and to 2,147,483,647",
            &[i32::MIN, 5, i32::MIN, MAX - 5, i32::MIN],
        ),
        incs("unwritten-key", "adds -1, 0 and 1 to a key that was never written", &[-1, 0, 1]),
        resent_refusal("resent-below-zero", 0, -5),
        resent_refusal("resent-overflow", MAX, 5),
        contested_zero(),
    ];
    cases.extend(AMOUNTS.map(|amount| {
        let what = format!("adds {amount} and 1, and subtracts both, twice");
        incs(&format!("amount-{amount}"), &what, &[amount, 1, -amount, -1, -1, -amount])
    }));
    cases
}

fn incs(name: &str, what: &str, amounts: &[i32]) -> Case {
    Case::of_ops(Counters, name, what, amounts.iter().copied().map(Inc))
}

/// `amount` does not fit a key that holds `value`.
fn resent_refusal(name: &str, value: i32, amount: i32) -> Case {
    let refused = call("client", 1, Inc(amount));
    let script = [call("other", 1, Inc(value)), refused.clone(), call("other", 2, Inc(-2 * amount)), refused];
    Case::new(Counters, name, "sends a refused inc again once its amount would fit", script)
}

fn contested_zero() -> Case {
    let race = Step::Together(call("client", 2, Inc(-2)), call("other", 1, Inc(-2)).at_peer());
    let what = "subtracts 2 from 3 at two replicas at once";
    Case::new(Counters, "contested-zero", what, [call("client", 1, Inc(3)).into(), race])
}
