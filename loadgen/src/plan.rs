//! When each operation of an open loop is due. A pure function of the settings: it reads no clock.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::Exp1;

use crate::{Arrivals, Length, Load, Rate};

/// One worker's planned times, in nanoseconds from the start of the warm-up.
#[derive(Clone)]
pub struct Plan {
    rate: Rate,
    warmup_s: f64,
    ramp_s: f64,
    /// How many operations of all workers the plan holds. A count of operations is kept by the clients instead.
    total: f64,
    /// How many are due before this worker's next.
    position: f64,
    stride: f64,
    random: Option<Xoshiro256PlusPlus>,
}

impl Plan {
    pub fn new(load: &Load, rate: Rate, worker: u32, workers: u32) -> Self {
        let (warmup_s, mean) = (load.warmup.as_secs_f64(), rate.mean());
        let (ramp_s, total) = match load.length {
            Length::Time(time) => (time.as_secs_f64(), rate.from * warmup_s + mean * time.as_secs_f64()),
            Length::Operations(count) => (count.get() as f64 / mean, f64::INFINITY),
        };
        let random = (load.arrivals == Arrivals::Poisson)
            .then(|| Xoshiro256PlusPlus::seed_from_u64(!load.seed ^ u64::from(worker)));
        Self { rate, warmup_s, ramp_s, total, position: worker.into(), stride: workers.into(), random }
    }

    /// How many of this worker's operations are left, if the plan has an end. Exact only for even arrivals.
    pub fn remaining(&self) -> Option<u64> {
        self.total.is_finite().then(|| ((self.total - self.position) / self.stride).ceil().max(0.0) as u64)
    }

    /// The time by which `count` operations are due.
    fn seconds_for(&self, count: f64) -> f64 {
        let Rate { from, to } = self.rate;
        let in_ramp = count - from * self.warmup_s;
        if in_ramp < 0.0 {
            return count / from;
        }
        let past_ramp = in_ramp - self.rate.mean() * self.ramp_s;
        if past_ramp >= 0.0 {
            return self.warmup_s + self.ramp_s + past_ramp / self.rate.mean();
        }
        // Solves from * t + slope * t^2 / 2 = in_ramp, in the form that also holds for a slope of 0.
        let slope = (to - from) / self.ramp_s;
        self.warmup_s + 2.0 * in_ramp / (from + (from * from + 2.0 * slope * in_ramp).sqrt()).max(f64::MIN_POSITIVE)
    }
}

impl Rate {
    pub fn mean(self) -> f64 {
        self.from.midpoint(self.to)
    }
}

impl Iterator for Plan {
    type Item = i64;

    fn next(&mut self) -> Option<i64> {
        let due = (self.position < self.total).then(|| (self.seconds_for(self.position) * 1e9).round() as i64)?;
        self.position += self.stride * self.random.as_mut().map_or(1.0, |random| random.sample(Exp1));
        Some(due)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::workload::tests::load;

    fn per_second(load: &Load, rate: &str, workers: u32) -> Vec<usize> {
        let mut counts = vec![0; 5];
        let plans = (0..workers).flat_map(|worker| Plan::new(load, rate.parse().unwrap(), worker, workers));
        plans.for_each(|due| counts[due as usize / 1_000_000_000] += 1);
        counts
    }

    #[test]
    fn a_ramp_starts_after_the_warm_up_and_is_shared_by_the_workers() {
        let load = Load { warmup: Duration::from_secs(1), length: Length::Time(Duration::from_secs(4)), ..load() };
        assert_eq!(per_second(&load, "1000", 3), [1000; 5]);
        assert_eq!(per_second(&load, "1000..5000", 3), [1000, 1500, 2500, 3500, 4500]);
        assert_eq!(per_second(&load, "0..400", 1), [0, 50, 150, 250, 350]);
        assert_eq!(per_second(&load, "400..0", 2), [400, 350, 250, 150, 50]);
    }

    #[test]
    fn poisson_gaps_have_the_mean_and_the_spread_of_an_exponential() {
        let load = Load { arrivals: Arrivals::Poisson, length: Length::Time(Duration::from_secs(100)), ..load() };
        let times: Vec<_> = Plan::new(&load, "1000".parse().unwrap(), 0, 1).collect();
        let above_mean = times.windows(2).filter(|pair| pair[1] - pair[0] > 1_000_000).count();
        assert!(
            times.len().abs_diff(100_000) < 1000 && above_mean.abs_diff(36_788) < 800,
            "{} {above_mean}",
            times.len()
        );
    }
}
