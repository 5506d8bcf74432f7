//! The scenarios of the bugs that the simulator has found. Each runs with many kinds of noise, so that it goes on
//! meeting its bug when timings change.

use FaultKind::*;
use kafkatable_simulator::{Fault, FaultKind, Scenario, Setup, simulate};

/// Each fault is its kind, when it begins and how long it lasts. All strike the first replica.
#[track_caller]
fn assert_passes(setup: Setup, faults: &[(FaultKind, u64, u64)]) {
    let faults: Vec<_> =
        faults.iter().map(|&(kind, at_ms, lasts_ms)| Fault { kind, at_ms, lasts_ms, replica: 0 }).collect();
    for noise in 0..60 {
        let violation = simulate(&Scenario { setup: setup.clone(), faults: faults.clone(), noise }, false).violation;
        assert_eq!(violation, None, "with noise {noise}");
    }
}

/// Only the faults write, and the scans' barriers.
fn quiet() -> Setup {
    Setup { clients: 0, watchers: 0, think_max_ms: 60_000, length_ms: 6000, ..Setup::default() }
}

#[test]
fn a_paused_replica_does_not_carry_its_state_into_a_table_that_was_restored_again() {
    let faults = [(Restore, 100, 0), (Pause, 13_000, 12_000), (ForeignBurst, 13_100, 0), (Restore, 14_000, 0)];
    assert_passes(Setup { length_ms: 26_000, ..quiet() }, &faults);
}

#[test]
fn a_replica_of_an_empty_table_does_not_follow_a_restore_from_its_first_record() {
    let faults = [(KafkaPartition, 600, 1000), (ForeignBurst, 700, 0), (Restore, 1000, 0)];
    assert_passes(quiet(), &faults);
}

#[test]
fn a_running_replica_notices_records_at_offsets_that_had_none() {
    let faults = [(ForeignBurst, 1000, 0), (Markers, 1100, 0), (Truncate, 1500, 0)];
    assert_passes(Setup { snapshot_every: 1000, ..quiet() }, &faults);
}

#[test]
fn no_replica_starts_from_a_snapshot_whose_last_offsets_have_got_records() {
    assert_passes(
        Setup { snapshot_every: 1, ..quiet() },
        &[(ForeignBurst, 1000, 0), (Markers, 2000, 0), (Rewrite, 3000, 0)],
    );
}

#[test]
fn a_replica_notices_records_at_empty_offsets_before_the_first_that_it_applied() {
    let faults = [(Restore, 100, 0), (Markers, 13_000, 0), (Junk, 13_100, 0), (Rewrite, 13_500, 0)];
    assert_passes(Setup { snapshot_every: 100, length_ms: 14_000, ..quiet() }, &faults);
}

#[test]
fn a_replica_notices_a_change_of_log_between_its_load_and_its_first_fetch() {
    let faults = [(ForeignBurst, 1000, 0), (Crash, 2000, 1600), (Rewrite, 3650, 0)];
    assert_passes(Setup { snapshot_every: 1, ..quiet() }, &faults);
}

#[test]
fn records_that_were_fetched_before_a_pause_do_not_vouch_for_the_log_after_it() {
    let faults = [(ForeignBurst, 600, 0), (KafkaDown, 1000, 2500), (Pause, 3000, 3000), (Rewrite, 5000, 0)];
    assert_passes(Setup { length_ms: 7000, ..quiet() }, &faults);
}

#[test]
fn a_check_that_passed_during_an_outage_does_not_vouch_for_the_log_after_it() {
    let faults = [(ForeignBurst, 600, 0), (TopicDenied, 2000, 700), (KafkaDown, 2650, 500), (Rewrite, 3000, 0)];
    assert_passes(quiet(), &faults);
}

#[test]
fn a_replica_does_not_stay_behind_an_end_that_the_log_has_lost() {
    let faults = [(SlowFetches, 1000, 9000), (ForeignBurst, 1100, 0), (ForeignBurst, 1500, 0), (Truncate, 7000, 0)];
    assert_passes(Setup { replicas_per_shard: 1, length_ms: 10_000, ..quiet() }, &faults);
}

#[test]
fn a_replay_does_not_wait_for_an_end_that_the_log_has_lost() {
    let faults = [(Crash, 1000, 2000), (ForeignBurst, 1100, 0), (Truncate, 3050, 0)];
    assert_passes(Setup { replicas_per_shard: 1, ..quiet() }, &faults);
}

#[test]
fn another_request_under_a_used_xid_is_stale_although_its_fingerprint_is_the_same() {
    assert_passes(
        Setup { clients: 5, keys: 20, think_max_ms: 10, length_ms: 6000, snapshot_every: 1000, ..quiet() },
        &[],
    );
}

#[test]
fn a_replica_whose_questions_fail_does_not_reread_without_rest() {
    assert_passes(quiet(), &[(ForeignBurst, 600, 0), (TopicDenied, 2000, 700)]);
}

#[test]
fn a_snapshot_vouches_for_the_empty_offsets_between_a_trim_and_its_last_record() {
    let faults = [(Junk, 1000, 0), (TightTrim, 2000, 0), (Markers, 2100, 0), (Junk, 3000, 0), (Rewrite, 4000, 0)];
    assert_passes(Setup { snapshot_every: 1, replicas_per_shard: 1, ..quiet() }, &faults);
}

#[test]
fn a_replica_whose_reader_and_broker_disagree_does_not_reread_without_rest() {
    assert_passes(quiet(), &[(ForeignBurst, 600, 0), (Truncate, 2000, 0), (BelievedLeader, 2001, 3000)]);
}

#[test]
fn a_trim_that_ends_among_empty_offsets_leaves_the_records_after_them_to_check() {
    let before = [(Junk, 1000, 0), (Markers, 1500, 0), (TightTrim, 2500, 0)];
    let after = [(Junk, 3000, 0), (Junk, 3000, 0), (Rewrite, 4000, 0)];
    assert_passes(Setup { snapshot_every: 5, replicas_per_shard: 1, ..quiet() }, &[before, after].concat());
}

#[test]
fn a_replica_that_keeps_the_last_copy_of_the_state_notices_records_at_offsets_that_had_none() {
    let faults = [(Junk, 1000, 0), (Expire, 2000, 0), (Markers, 3000, 0), (Truncate, 4000, 0)];
    assert_passes(Setup { snapshot_every: 1000, ..quiet() }, &faults);
}
