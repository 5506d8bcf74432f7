//! Makes a failing scenario as small as it can.

use crate::{Promise, Scenario, simulate};

/// Any change shifts every later delay, so a smaller scenario gets this many tries with other noise.
const TRIES: u64 = 24;

/// A scenario with fewer faults, clients and seconds that breaks the same promise.
pub fn shrink(scenario: &Scenario, promise: Promise) -> Scenario {
    let mut smallest = scenario.clone();
    while let Some(smaller) = reductions(&smallest).into_iter().find_map(|smaller| failing(smaller, promise)) {
        smallest = smaller;
    }
    smallest
}

fn failing(scenario: Scenario, promise: Promise) -> Option<Scenario> {
    let mut tries = (0..TRIES).map(|shift| Scenario { noise: scenario.noise.wrapping_add(shift), ..scenario.clone() });
    tries.find(|scenario| simulate(scenario, false).violation.is_some_and(|violation| violation.promise == promise))
}

/// Each is smaller in one respect. Those that drop the most come first.
fn reductions(scenario: &Scenario) -> Vec<Scenario> {
    let (count, setup, mut all) = (scenario.faults.len(), &scenario.setup, Vec::new());
    let mut add = |change: &dyn Fn(&mut Scenario)| {
        let mut smaller = scenario.clone();
        change(&mut smaller);
        all.push(smaller);
    };
    for size in std::iter::successors(Some(count), |size| Some(size / 2)).take_while(|&size| size > 0) {
        for start in (0..count).step_by(size).rev() {
            add(&|smaller| _ = smaller.faults.drain(start..count.min(start + size)));
        }
    }
    let last_ms = scenario.faults.iter().map(|fault| fault.at_ms).max().unwrap_or(0);
    if setup.length_ms > last_ms + 1000 {
        add(&|smaller| smaller.setup.length_ms = last_ms.midpoint(setup.length_ms));
    }
    if setup.watchers > 0 {
        add(&|smaller| smaller.setup.watchers -= 1);
    }
    if setup.clients > 1 {
        add(&|smaller| smaller.setup.clients -= 1);
    }
    all
}
