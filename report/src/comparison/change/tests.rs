use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::{Distribution, LogNormal};

use super::*;

const TRIALS: usize = 10_000;

/// Five runs a side with the given spread. The first base run is `disturbance` times slower than it would have been.
fn trials(spread: f64, slowdown: f64, disturbance: f64) -> impl Iterator<Item = Change> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let noise = LogNormal::new(0.0, spread).unwrap();
    (0..TRIALS).map(move |_| {
        let [mut base, new] = [100.0, 100.0 * slowdown].map(|us| [(); 5].map(|()| us * noise.sample(&mut random)));
        base[0] *= disturbance;
        Change::between(&base, &new, Worse::Higher).unwrap()
    })
}

fn share_at(gate: Gate, changes: impl Iterator<Item = Change>) -> f64 {
    changes.filter(|change| change.gate(0.1) == gate).count() as f64 / TRIALS as f64
}

#[test]
fn a_slowdown_of_a_fifth_trips_a_limit_of_a_tenth() {
    for (spread, least) in [(0.02, 1.0), (0.03, 0.999), (0.05, 0.98)] {
        let share = share_at(Gate::Regressed, trials(spread, 1.2, 1.0));
        assert!(share >= least, "{share} at a spread of {spread}");
    }
}

#[test]
fn one_disturbed_run_does_not_hide_a_slowdown() {
    let share = share_at(Gate::Regressed, trials(0.03, 1.2, 2.0));
    assert!(share > 0.99, "{share}");
}

#[test]
fn the_same_build_trips_it_rarely_at_any_noise_and_never_at_low_noise() {
    for (spread, most) in [(0.02, 0.0), (0.03, 0.0), (0.05, 0.003), (0.1, 0.025), (0.3, 0.025)] {
        let share = share_at(Gate::Regressed, trials(spread, 1.0, 1.0));
        assert!(share <= most, "{share} at a spread of {spread}");
    }
}

#[test]
fn quiet_runs_pass_and_loud_ones_do_not() {
    assert!(share_at(Gate::Within, trials(0.03, 1.0, 1.0)) > 0.98);
    assert!(share_at(Gate::Within, trials(0.02, 1.05, 1.0)) > 0.99);
    assert!(share_at(Gate::TooNoisy, trials(0.3, 1.0, 1.0)) > 0.9);
}

#[test]
fn the_interval_holds_the_true_change_as_often_as_it_claims() {
    let holds = |change: &Change| change.interval().is_some_and(|[low, high]| (low..high).contains(&0.2));
    let share = trials(0.1, 1.2, 1.0).filter(holds).count() as f64 / TRIALS as f64;
    assert!((0.945..0.975).contains(&share), "{share}");
}

#[test]
fn throughput_regresses_when_it_falls() {
    let gate = |new| Change::between(&[100.0; 2], &[new; 2], Worse::Lower).unwrap().gate(0.1);
    assert_eq!([89.0, 90.5, 150.0].map(gate), [Gate::Regressed, Gate::Within, Gate::Within]);
}

#[test]
fn critical_values_between_the_rows_err_on_the_wide_side() {
    for (freedom, exact) in [(7.0, 2.365), (20.0, 2.086), (120.0, 1.980)] {
        assert!((exact..exact * 1.005).contains(&critical(freedom)), "{freedom}");
    }
}
