use kafkatable_machine::{CallId, Config, Input, SpanAnswer, Stat, WaitingLimit};
use kafkatable_protocol::{Op, Request, StatusCode};

use crate::replica::{NOTHING, RECORD_MAX_BYTES, Replica, config, inc};

#[test]
fn a_call_is_answered_only_by_its_record_and_a_retry_at_once() {
    let mut replica = Replica::serving();
    assert_eq!(replica.call(1, inc("c", 1)), ["flush in 0 ms"]);
    assert_eq!(replica.flush(), ["append 1"]);
    assert_eq!(replica.appended(true), ["flush in 0 ms"]);
    assert_eq!(replica.machine.waiting_calls(), 1);
    assert_eq!(replica.batch_returns(), ["1: Applied Some(4)"]);
    assert_eq!(replica.call(2, inc("c", 1)), ["2: Applied Some(4)"]);
    assert_eq!((replica.machine.waiting_calls(), replica.machine.stats()[Stat::DuplicateCall]), (0, 1));
}

#[test]
fn a_record_answers_every_call_under_its_xid_and_no_other() {
    let mut replica = Replica::serving();
    let other = Request { op: Op::Inc(6), ..inc("c1", 11) };
    for (id, request) in (1..).zip([inc("c1", 11), other, inc("c11", 1), inc("c1", 11)]) {
        replica.call(id, request);
    }
    let replies = replica.record(3, &inc("c1", 11).to_record());
    assert_eq!(replies, ["1: Applied Some(4)", "2: Stale None", "4: Applied Some(4)"]);
    assert_eq!(replica.machine.stats()[Stat::SharedRecord], 2);
}

#[test]
fn the_next_batch_waits_for_as_many_calls_as_the_last_but_no_longer_than_its_write_took() {
    let mut replica = Replica::serving();
    for (write_ms, flush) in [(1, "flush in 1 ms"), (9, "flush in 2 ms")] {
        let first = 10 * write_ms;
        (first..first + 3).for_each(|id| _ = replica.call(id, inc(&id.to_string(), 1)));
        assert_eq!(replica.flush(), ["append 3"]);
        replica.now_ms += write_ms;
        assert_eq!(replica.appended(true), [flush]);
        replica.batch_returns();
    }
    assert_eq!([replica.call(1, inc("a", 1)), replica.call(2, inc("b", 1))], [NOTHING; 2]);
    assert_eq!(replica.call(3, inc("c", 1)), ["flush in 0 ms"]);
    assert_eq!(replica.flush(), ["append 3"]);

    // Those that come during a write leave right after it, if they are as many.
    replica.batch_returns();
    (4..7).for_each(|id| assert_eq!(replica.call(id, inc(&id.to_string(), 1)), NOTHING));
    replica.now_ms += 1;
    assert_eq!(replica.appended(true), ["flush in 0 ms"]);
}

#[test]
fn waiting_calls_and_unwritten_records_are_bounded_by_count_and_by_bytes() {
    let bytes = 2 * inc("a", 1).to_record().len();
    for waiting_limit in [WaitingLimit { count: 2, bytes: 1000 }, WaitingLimit { count: 1000, bytes }] {
        let mut replica = Replica::serving_with(Config { waiting_limit, ..config() }, &[1000]);
        replica.call(1, inc("a", 1));
        assert_eq!(replica.call(2, inc("b", 1)), NOTHING);
        // A cancelled call's record is still to be written.
        replica.step(Input::Cancel(CallId(1)));
        assert_eq!(replica.call(3, inc("c", 1)), ["3: Overloaded"]);
        replica.flush();
        assert_eq!(replica.call(4, inc("c", 1)), NOTHING);
        assert_eq!(replica.call(5, inc("d", 1)), ["5: Overloaded"]);
    }
    let usual = WaitingLimit::default();
    assert_eq!((usual.count, usual.bytes), (65_536, 64 * 1024 * 1024));
}

#[test]
fn a_request_that_the_topic_or_the_table_cannot_take_is_refused_before_it_is_written() {
    let (mut replica, key) = (Replica::serving(), "k".repeat(RECORD_MAX_BYTES));
    let of_length = |bytes: usize| Request { key: &key[..bytes - 11], ..inc("c", 1) };
    assert_eq!(replica.call(1, of_length(101)), ["1: TooLong { bytes: 101, limit_bytes: 100 }"]);
    assert_eq!(replica.call(2, inc("", 1)), ["2: Unacceptable(NoClient)"]);
    assert_eq!(replica.call(3, Request { op: Op::Remove, ..inc("c", 1) }), ["3: Unacceptable(OtherKind(Counters))"]);
    assert_eq!(replica.call(4, of_length(100)), ["flush in 0 ms"]);
    assert_eq!(kafkatable_machine::Refusal::Overloaded.code(), StatusCode::ResourceExhausted);
}

#[test]
fn a_call_whose_record_never_comes_back_ends_after_ten_seconds() {
    let mut replica = Replica::serving();
    replica.wait(500, &SpanAnswer::Covers(0..3));
    replica.call(1, inc("c", 1));
    assert_eq!(replica.wait(11_000, &SpanAnswer::Covers(0..3)), ["10000 ms: 1: Unanswered(Serving)"]);
}

#[test]
fn each_record_is_counted_by_what_it_did() {
    let mut replica = Replica::serving();
    let ops = [(1, Op::Get), (2, Op::Inc(-9)), (3, Op::Inc(i32::MAX)), (3, Op::Get)];
    for (offset, (counter, op)) in (3..).zip(ops) {
        replica.record(offset, &Request { op, ..inc("c", counter) }.to_record());
    }
    replica.record(7, b"");
    use Stat::*;
    let stats =
        [AppliedRecord, ReadRecord, BelowZeroRecord, OverflowRecord, DuplicateRecord, JunkRecord, BarrierRecord];
    assert_eq!(stats.map(|stat| replica.machine.stats()[stat]), [3, 1, 1, 1, 1, 1, 0]);
    assert_eq!(JunkRecord.meaning(), "Records that hold no request");
}

#[test]
fn a_replica_that_stops_answers_its_waiting_calls_for_five_seconds() {
    let mut replica = Replica::serving();
    (1..=2).for_each(|id| _ = replica.call(id, inc(&id.to_string(), 1)));
    assert_eq!(replica.step(Input::Stop), ["Stopping"]);
    assert_eq!(replica.call(3, inc("3", 1)), ["3: Unanswered(Stopping)"]);
    assert_eq!(replica.record(3, &inc("1", 1).to_record()), ["1: Applied Some(4)"]);
    replica.wait(1000, &SpanAnswer::Covers(0..4));
    assert_eq!(replica.step(Input::Stop), NOTHING);
    let end = replica.wait(5000, &SpanAnswer::Covers(0..4));
    assert_eq!(end, ["4000 ms: 2: Unanswered(Stopping)", "4000 ms: exit Ok(())"]);

    replica.now_ms += 5000;
    assert_eq!(replica.call(4, inc("1", 1)), ["4: Unanswered(Stopping)"]);
    assert_eq!(replica.step(Input::Abort), NOTHING);
    assert_eq!(Replica::serving().step(Input::Stop), ["Stopping", "exit Ok(())"]);
}
