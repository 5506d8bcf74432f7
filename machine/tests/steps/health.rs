use kafkatable_machine::{Input, Machine, SpanAnswer, Stat, Status, Time};

use crate::replica::{NOTHING, Replica, config, inc, kafka_error};

#[test]
fn the_end_is_asked_for_five_times_a_second_and_once_while_records_come() {
    let questions = |has_records: bool| {
        let mut replica = Replica::serving();
        let mut has_asked = |_: &u32| {
            let next = replica.machine.table().next_offset();
            replica.records(next..next + i64::from(has_records));
            let has_asked = replica.tick() == ["ask"];
            if has_asked {
                replica.span(0..next + i64::from(has_records));
            }
            has_asked
        };
        (1..=20).filter(&mut has_asked).collect::<Vec<_>>()
    };
    assert_eq!(questions(false), [3, 5, 7, 9, 11, 13, 15, 17, 19]);
    assert_eq!(questions(true), [10, 20]);
    let mut unstarted = Machine::new(config());
    assert_eq!(unstarted.step(Time(std::time::Duration::from_millis(500)), Input::Tick).count(), 0);
}

#[test]
fn kafka_is_away_when_it_neither_answers_nor_delivers_and_its_log_is_checked_again() {
    let mut replica = Replica::serving();
    replica.call(1, inc("c", 1));
    (0..3).for_each(|_| _ = replica.tick());
    replica.records(3..4);
    assert_eq!(replica.span_fails(), NOTHING);
    (0..4).for_each(|_| _ = replica.tick());
    assert_eq!(replica.span_fails(), ["seek 0", "KafkaAway", "1: Unanswered(KafkaAway)"]);
    assert_eq!(replica.flush(), NOTHING);
    assert_eq!(replica.tick(), ["ask"]);

    // A check that succeeds during the outage does not hold beyond it.
    replica.records(0..4);
    assert_eq!(replica.tick(), ["seek 0"]);
    assert_eq!(replica.span_fails(), ["ask"]);
    replica.records(0..1);
    assert_eq!(replica.span_fails(), ["seek 0"]);
    assert_eq!([replica.tick(), replica.span(0..4)].concat(), ["ask", "Serving"]);
    assert_eq!(replica.machine.stats()[Stat::KafkaAway], 1);
}

#[test]
fn a_replica_that_gets_no_records_connects_anew_and_is_behind_after_five_seconds() {
    let mut replica = Replica::serving();
    let lines = replica.wait(6000, &SpanAnswer::Covers(0..8));
    assert_eq!(lines, ["3300 ms: reconnect", "5300 ms: Behind"]);
    assert_eq!((replica.machine.lag_records(), replica.machine.stats()[Stat::Behind]), (5, 1));
    assert_eq!(replica.call(1, inc("c", 1)), ["1: Unanswered(Behind)"]);
    replica.records(3..8);
    assert_eq!(replica.wait(200, &SpanAnswer::Covers(0..8)), ["100 ms: Serving"]);
}

#[test]
fn a_replica_is_not_behind_an_end_that_the_log_has_lost() {
    let mut replica = Replica::serving();
    replica.wait(6000, &SpanAnswer::Covers(0..8));
    assert_eq!(replica.wait(200, &SpanAnswer::Covers(0..3)), ["100 ms: Serving"]);
}

#[test]
fn a_replica_that_is_ahead_of_the_log_leaves_its_broker_and_stops_serving() {
    assert_eq!(Replica::serving().wait(6000, &SpanAnswer::Covers(0..2)), ["3300 ms: reconnect", "5300 ms: Behind"]);
}

#[test]
fn a_replay_is_no_lag() {
    let mut replica = Replica::starting(config());
    replica.load(-1, 0..3);
    replica.wait(6000, &SpanAnswer::Covers(0..9));
    replica.records(0..3);
    assert_eq!(replica.entries(&[5]), ["Serving"]);
}

#[test]
fn after_a_failed_write_a_barrier_is_tried_each_second_until_one_comes_back() {
    let mut replica = Replica::serving();
    replica.call(1, inc("a", 1));
    replica.flush();
    replica.call(2, inc("b", 1));
    assert_eq!(
        replica.appended(false),
        ["flush in 0 ms", "WritesFail", "1: Unanswered(WritesFail)", "2: Unanswered(WritesFail)"]
    );
    assert_eq!(replica.flush(), NOTHING);
    assert_eq!(replica.wait(200, &SpanAnswer::Covers(0..3)), ["200 ms: flush in 0 ms"]);
    assert_eq!([replica.flush(), replica.appended(false), replica.flush()].concat(), ["append 1", "flush in 0 ms"]);
    assert_eq!(replica.wait(1000, &SpanAnswer::Covers(0..3)), ["1000 ms: flush in 0 ms"]);
    assert_eq!([replica.flush(), replica.appended(true), replica.flush()].concat(), ["append 1", "flush in 0 ms"]);

    // The write has succeeded, but the reader may be waiting at a leader that was replaced.
    assert_eq!(replica.wait(2000, &SpanAnswer::Covers(0..3)), ["1000 ms: flush in 0 ms", "2000 ms: reconnect"]);
    assert_eq!(replica.records(3..4), NOTHING);
    assert_eq!(replica.batch_returns(), ["Serving"]);
}

#[test]
fn a_topic_counts_as_deleted_when_it_has_been_denied_for_over_a_second() {
    let (mut replica, denied) = (Replica::serving(), SpanAnswer::Denied(kafka_error()));
    let exits = |lines: Vec<String>| lines.into_iter().filter(|line| line.contains("exit")).collect::<Vec<_>>();
    assert_eq!(exits(replica.wait(1300, &denied)), NOTHING);
    replica.wait(100, &SpanAnswer::Failed(kafka_error()));
    assert_eq!(exits(replica.wait(2000, &denied)), ["1200 ms: exit Err(Deleted(\"ops\"))"]);
}

#[test]
fn only_a_replica_whose_flags_have_been_checked_says_what_it_holds() {
    use Status::*;
    let all = [Recovering, Serving, KafkaAway, WritesFail, Behind, Stopping];
    assert_eq!(all.map(Status::may_describe), [false, true, true, true, true, false]);
    assert_eq!(KafkaAway.reason(), "the replica cannot reach Kafka");
}
