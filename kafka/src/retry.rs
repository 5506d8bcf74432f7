//! Asks again while a change spreads through the cluster.

use std::{
    thread,
    time::{Duration, Instant},
};

/// The usual wait between two attempts.
pub(crate) const PAUSE: Duration = Duration::from_millis(20);

/// Repeats `attempt` while `should_retry` holds for its result and `limit` has not passed. Returns the last result.
pub(crate) fn retry<T>(
    limit: Duration,
    pause: Duration,
    mut attempt: impl FnMut() -> T,
    should_retry: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + limit;
    loop {
        let result = attempt();
        if !should_retry(&result) || Instant::now() >= deadline {
            return result;
        }
        thread::sleep(pause);
    }
}
