use kafkatable_machine::{Config, Error, Fetched, Input, SpanAnswer, StartFrom};
use kafkatable_protocol::restore_mark;

use crate::replica::{NOTHING, Replica, config, inc, kafka_error, record_at};

fn exit_of(lines: &[String]) -> &str {
    lines.iter().find(|line| line.starts_with("exit")).map_or("", String::as_str)
}

#[test]
fn a_replica_serves_once_it_has_reread_its_snapshots_records_replayed_the_rest_and_joined_the_queue() {
    let mut replica = Replica::starting(config());
    assert_eq!(replica.call(1, inc("c", 1)), ["1: Unanswered(Recovering)"]);
    assert_eq!(replica.load(10, 4..13), ["seek 4"]);
    assert_eq!(replica.records(4..12), NOTHING);
    assert_eq!(replica.records(12..13), ["find entries from 2"]);
    assert_eq!(replica.entries(&[]), ["append 1 entries"]);
    assert_eq!(replica.entries(&[2]), ["Serving"]);
}

#[test]
fn after_a_disturbance_the_last_records_come_again_before_any_other_is_applied() {
    for event in [Fetched::Disturbed, Fetched::Replaced, Fetched::Record { offset: 2, value: b"" }] {
        let mut replica = Replica::serving();
        let before = replica.epoch;
        assert_eq!(replica.fetched(event), ["seek 0"]);
        assert_eq!(replica.step(Input::Fetched(before, Fetched::Record { offset: 3, value: b"" })), NOTHING);
        assert_eq!(replica.records(0..3), ["ask"]);
        replica.records(3..4);
        assert_eq!(replica.machine.table().offset(), 3);
    }
}

#[test]
fn a_rereading_starts_over_if_its_records_could_be_of_two_logs() {
    let mut replica = Replica::serving();
    replica.fetched(Fetched::Disturbed);
    assert_eq!(replica.fetched(Fetched::Disturbed), NOTHING);
    assert_eq!(replica.fetched(Fetched::Replaced), ["seek 0"]);
    replica.records(0..1);
    assert_eq!(replica.fetched(Fetched::Disturbed), ["seek 0"]);
}

#[test]
fn a_pause_of_over_a_second_counts_as_a_disturbance_even_for_what_was_fetched_before_it() {
    let mut replica = Replica::serving();
    replica.now_ms += 1000;
    assert_eq!(replica.records(3..4), NOTHING);
    for _ in 0..2 {
        replica.now_ms += 1001;
        assert_eq!(replica.records(4..5), ["seek 0"]);
    }
    assert_eq!(replica.machine.table().offset(), 3);
}

#[test]
fn a_log_with_another_record_stops_the_replica_even_if_the_last_is_the_same() {
    let mut replica = Replica::serving();
    replica.call(1, inc("c", 1));
    replica.fetched(Fetched::Disturbed);
    replica.record(0, &record_at(77));
    let end = replica.records(1..3);
    assert_eq!(end[..2], ["Stopping", "1: Unanswered(Stopping)"]);
    assert!(exit_of(&end).contains("OtherLog { topic: \"ops\", offset: 2"), "{end:?}");
}

#[test]
fn offsets_without_records_must_still_have_none() {
    let reread = || {
        let mut replica = Replica::serving();
        replica.fetched(Fetched::End(6));
        replica.fetched(Fetched::Disturbed);
        assert_eq!((replica.records(0..3), replica.machine.table().offset()), (vec![], 5));
        replica
    };
    assert_eq!(reread().fetched(Fetched::End(6)), ["ask"]);
    let mut longer = reread();
    assert_eq!((longer.records(6..7), longer.machine.table().offset()), (vec!["ask".to_owned()], 6));
    assert!(exit_of(&reread().records(4..6)).contains("OtherLog"));
}

#[test]
fn an_offset_out_of_range_is_judged_by_a_question_that_was_asked_after_it() {
    let lost = || {
        let mut replica = Replica::serving();
        assert_eq!([replica.tick(), replica.tick(), replica.tick()].concat(), ["ask"]);
        assert_eq!(replica.fetched(Fetched::OutOfRange), NOTHING);
        assert_eq!(replica.span(0..1), ["ask"]);
        replica
    };
    assert!(exit_of(&lost().span(0..2)).contains("Truncated { topic: \"ops\", missing: 2..3"));
    assert_eq!(lost().span(2..3), ["seek 2"]);
    assert_eq!(lost().span(4..9), ["load Newest", "Recovering"]);
}

#[test]
fn a_reader_that_keeps_lacking_offsets_of_the_log_is_not_sent_back_without_rest() {
    let mut replica = Replica::serving();
    assert_eq!([replica.fetched(Fetched::OutOfRange), replica.span(0..3)].concat(), ["ask", "seek 0"]);
    assert_eq!(replica.fetched(Fetched::End(1)), NOTHING);
    assert_eq!(replica.wait(300, &SpanAnswer::Covers(0..3)), ["300 ms: seek 0"]);
    replica.now_ms += 200;
    assert_eq!(replica.fetched(Fetched::OutOfRange), ["ask"]);
}

#[test]
fn a_state_that_no_record_ties_to_the_log_is_loaded_again_as_it_was_chosen() {
    for (last, load) in [(10, "load Snapshot(10)"), (11, "load Newest")] {
        let mut replica = Replica::starting(Config { start_from: StartFrom::Snapshot(10), ..config() });
        assert_eq!(replica.load(10, 11..11), ["seek 11", "find entries from 2"]);
        replica.records(11..last + 1);
        replica.fetched(Fetched::OutOfRange);
        assert_eq!(replica.span(last + 1..last + 1), [load]);
    }
}

#[test]
fn loading_the_state_again_stops_the_service_only_if_it_gives_another_one() {
    let reloading = || {
        let mut replica = Replica::serving();
        replica.fetched(Fetched::OutOfRange);
        assert_eq!(replica.span(3..3), ["load Newest"]);
        replica
    };
    assert_eq!(reloading().load(2, 3..3), ["seek 3"]);
    assert_eq!(reloading().load(3, 4..4), ["Recovering", "seek 4", "find entries from 1", "Serving"]);

    let mut replica = reloading();
    assert_eq!(replica.step(Input::Loaded(Err(kafka_error().into()))), NOTHING);
    assert_eq!(replica.wait(300, &SpanAnswer::Covers(3..3)), ["300 ms: load Newest"]);
    assert!(exit_of(&Replica::starting(config()).step(Input::Loaded(Err(kafka_error().into())))).contains("Kafka"));
}

#[test]
fn an_empty_state_does_not_go_on_in_a_log_that_is_being_restored() {
    let mut replica = Replica::starting(config());
    replica.load(-1, 0..0);
    assert_eq!(replica.fetched(Fetched::Disturbed), ["seek 0"]);
    assert!(exit_of(&replica.record(0, &restore_mark::record(b"state"))).contains("Gap"));
}

#[test]
fn a_state_that_was_loaded_across_a_pause_is_not_trusted() {
    let mut replica = Replica::starting(config());
    replica.now_ms += 2000;
    assert_eq!(replica.load(10, 11..11), ["ask"]);
}

#[test]
fn without_a_snapshot_a_replica_keeps_its_state_if_the_log_goes_on_from_there() {
    let reload = |start| {
        let mut replica = Replica::serving();
        replica.fetched(Fetched::OutOfRange);
        replica.span(start..9);
        replica.step(Input::Loaded(Err(Error::Gap { topic: "ops".to_owned(), missing: 0..start })))
    };
    assert_eq!(reload(3), ["seek 3"]);
    assert!(exit_of(&reload(4)).contains("missing: 3..4"));
}

#[test]
fn a_replay_ends_where_the_log_now_ends_if_that_has_lost_records() {
    let mut replica = Replica::starting(config());
    replica.load(-1, 0..9);
    replica.records(0..5);
    assert_eq!(replica.wait(200, &SpanAnswer::Covers(0..20)), NOTHING);
    assert_eq!(replica.wait(200, &SpanAnswer::Covers(0..5)), ["200 ms: find entries from 1"]);
}
