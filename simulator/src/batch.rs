//! Runs many seeds, on several threads.

use std::{
    num::NonZeroUsize,
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{Coverage, Scenario, Violation, simulate};

#[derive(Default)]
pub struct Summary {
    pub seeds: u64,
    /// Of all traces. It does not depend on the order in which the seeds ran.
    pub digest: u64,
    pub simulated: Duration,
    pub coverage: Coverage,
    /// By seed.
    pub failures: Vec<(u64, Violation)>,
}

/// Unless `keeps_going`, no seed is begun after one has failed. All lower ones are still finished.
pub fn simulate_seeds(seeds: Range<u64>, threads: NonZeroUsize, keeps_going: bool) -> Summary {
    let (begun, summary) = (AtomicU64::new(0), Mutex::new(Summary::default()));
    let work = || {
        while let Some(seed) = seeds.start.checked_add(begun.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed))
        {
            let outcome = simulate(&Scenario::draw(seed), false);
            let summary = &mut *summary.lock();
            summary.seeds += 1;
            summary.digest = summary.digest.wrapping_add(xxh3_64_with_seed(&outcome.digest.to_le_bytes(), seed));
            summary.simulated += outcome.simulated;
            summary.coverage += &outcome.coverage;
            summary.failures.extend(outcome.violation.map(|violation| (seed, violation)));
            if !keeps_going && !summary.failures.is_empty() {
                return;
            }
        }
    };
    thread::scope(|scope| (0..threads.get()).for_each(|_| _ = scope.spawn(work)));
    let mut summary = summary.into_inner();
    summary.failures.sort_by_key(|&(seed, _)| seed);
    summary
}
