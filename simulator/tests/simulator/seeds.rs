use std::{num::NonZeroUsize, thread};

use kafkatable_simulator::{Fault, FaultKind, Promise, Scenario, Setup, shrink, simulate, simulate_seeds, tell};

#[test]
fn four_hundred_seeds_pass_and_reach_nearly_every_path() {
    let summary = simulate_seeds(0..400, thread::available_parallelism().unwrap(), false);
    assert_eq!((summary.failures.first(), summary.seeds), (None, 400), "`--seeds N` tells the story");
    let gaps = summary.coverage.gaps();
    assert!(gaps.len() <= 3, "only the rarest paths need more seeds: {gaps:?}");
}

#[test]
fn the_digest_depends_on_the_seeds_and_not_on_the_threads() {
    let digest = |seeds, threads| simulate_seeds(seeds, NonZeroUsize::new(threads).unwrap(), true).digest;
    assert_eq!(digest(0..20, 1), digest(0..20, 3));
    assert_ne!(digest(0..2, 1), digest(1..3, 1));
}

/// No seed denies a topic for so long, since a replica then rightly takes it for deleted.
#[test]
fn a_failure_is_shrunk_to_the_fault_that_causes_it_and_told_as_a_story() {
    let fault = |kind, at_ms, lasts_ms| Fault { kind, at_ms, lasts_ms, replica: 0 };
    let cause = fault(FaultKind::TopicDenied, 3000, 4000);
    let faults = vec![
        fault(FaultKind::Crash, 500, 300),
        fault(FaultKind::Junk, 2000, 0),
        cause,
        fault(FaultKind::Trim, 3100, 0),
    ];
    let scenario = Scenario { setup: Setup::default(), faults, noise: 1 };
    assert_eq!(simulate(&scenario, false).violation.unwrap().promise, Promise::NoNeedlessExit);

    let smallest = shrink(&scenario, Promise::NoNeedlessExit);
    assert_eq!((smallest.faults, smallest.setup.clients, smallest.setup.watchers), (vec![cause], 1, 0));
    let story = tell(&scenario, true).unwrap();
    for part in
        ["It has 4 faults, and was shrunk to 1 fault", "3.000 s  A broker denies", "is KafkaAway", "has been deleted"]
    {
        assert!(story.contains(part), "{story}");
    }
    assert_eq!(tell(&Scenario { faults: Vec::new(), ..scenario }, false), None);
}
