use kafkatable_machine::{Config, Fetched, Input, Stat};

use crate::replica::{NOTHING, Replica, config, kafka_error};

fn published(replica: &mut Replica, bytes: usize) -> Vec<String> {
    replica.step(Input::Published { result: Ok(()), bytes })
}

#[test]
fn a_replica_publishes_on_its_own_turns_and_joins_the_queue_again() {
    let mut replica = Replica::serving_with(config(), &[2]);
    assert_eq!(replica.records(3..20), NOTHING);
    assert_eq!(replica.records(20..21), ["publish 20", "append 1 entries"]);
    assert_eq!([published(&mut replica, 50), replica.entries(&[4])], [NOTHING; 2]);
    // An offset that Kafka never delivers is a turn too.
    assert_eq!(replica.fetched(Fetched::End(45)), ["publish 40", "append 1 entries"]);
    assert_eq!([Stat::SnapshotTaken, Stat::SnapshotBytes].map(|stat| replica.machine.stats()[stat]), [1, 50]);
}

#[test]
fn turns_in_a_replay_publish_and_append_nothing() {
    let mut replica = Replica::serving_with(config(), &[1, 2]);
    replica.fetched(Fetched::Disturbed);
    assert_eq!([replica.tick(), replica.tick(), replica.tick(), replica.records(0..11)].concat(), ["ask"]);
    // That question was asked before the check was over, so its answer does not end the replay.
    assert_eq!(replica.span(0..3), ["ask"]);
    assert_eq!([replica.span(0..22), replica.records(11..21)], [NOTHING; 2]);
    assert_eq!(replica.records(21..22), ["append 1 entries"]);
    assert_eq!(replica.machine.stats()[Stat::TurnInReplay], 2);
}

#[test]
fn an_append_that_turns_have_overtaken_is_followed_by_ever_longer_ones() {
    let mut replica = Replica::serving_with(config(), &[1]);
    replica.records(3..95);
    assert_eq!(replica.entries(&[2]), ["append 8 entries"]);
    assert_eq!(replica.entries(&[7]), ["append 4 entries"]);
    assert_eq!(replica.entries(&[7]), ["append 6 entries"]);
    assert_eq!(replica.entries(&[0]), ["append 17 entries"]);
    assert_eq!(replica.entries(&[-1]), ["append 1 entries"]);
    assert_eq!(replica.entries(&[9, 10]), NOTHING);
    assert_eq!([Stat::EntryOvertaken, Stat::EntryFound].map(|stat| replica.machine.stats()[stat]), [5, 1]);
}

#[test]
fn a_replica_serves_without_the_ordering_topic_and_reads_it_before_it_appends_again() {
    let mut replica = Replica::starting(config());
    assert_eq!(replica.load(-1, 0..0), ["seek 0", "find entries from 0"]);
    replica.entries(&[]);
    assert_eq!(replica.step(Input::Entries(Err(kafka_error()))), ["Serving"]);
    assert_eq!([replica.tick(), replica.tick()].concat(), ["find entries from 0", "ask"]);
    assert_eq!((replica.entries(&[0]), replica.machine.stats()[Stat::EntryFound]), (vec![], 1));
}

#[test]
fn a_replica_that_loads_another_state_looks_for_its_entries_again() {
    let mut replica = Replica::serving();
    replica.fetched(Fetched::OutOfRange);
    replica.span(21..21);
    assert_eq!(replica.load(20, 21..21), ["seek 21", "find entries from 3", "Serving"]);
}

#[test]
fn snapshots_go_out_one_at_a_time_and_eight_may_wait() {
    let mut replica = Replica::serving_with(config(), &Vec::from_iter(1..20));
    assert_eq!(replica.records(3..111), ["publish 10"]);
    assert_eq!(replica.step(Input::Published { result: Err(kafka_error()), bytes: 50 }), ["publish 20"]);
    let rest: Vec<_> = (0..8).flat_map(|_| published(&mut replica, 50)).collect();
    assert_eq!((rest.len(), &*rest[6]), (7, "publish 90"));
    assert_eq!([Stat::SnapshotBusy, Stat::SnapshotFailed].map(|stat| replica.machine.stats()[stat]), [2, 1]);
}

#[test]
fn turns_over_the_cap_are_skipped_and_so_are_snapshots_that_wait() {
    let mut replica = Replica::serving_with(Config { snapshot_bytes_per_s: 1000, ..config() }, &Vec::from_iter(1..20));
    replica.records(3..21);
    assert_eq!([published(&mut replica, 1500), replica.records(21..31)], [NOTHING; 2]);
    replica.now_ms += 500;
    assert_eq!(replica.records(31..41), ["publish 40"]);
    assert_eq!(replica.machine.stats()[Stat::SnapshotOverCap], 2);
}
