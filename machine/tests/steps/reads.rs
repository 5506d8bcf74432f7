use kafkatable_machine::{CallId, Freshness, Input, SpanAnswer};

use crate::replica::{NOTHING, Replica, config, inc};

const QUIET: SpanAnswer = SpanAnswer::Covers(0..3);

#[test]
fn a_scan_waits_for_a_barrier_that_was_written_after_it_arrived() {
    let mut replica = Replica::serving();
    assert_eq!(replica.read(1, Freshness::Current), ["flush in 0 ms"]);
    assert_eq!(replica.read(2, Freshness::Current), NOTHING);
    assert_eq!(replica.flush(), ["append 1"]);
    assert_eq!(replica.read(3, Freshness::Current), NOTHING);
    assert_eq!(replica.batch_returns(), ["1: ready", "2: ready"]);
    assert_eq!([replica.appended(true), replica.flush()].concat(), ["flush in 0 ms", "append 1"]);
    assert_eq!(replica.batch_returns(), ["3: ready"]);
}

#[test]
fn a_scan_whose_barrier_does_not_come_back_fails_after_five_seconds_unless_it_was_cancelled() {
    let mut replica = Replica::serving();
    (1..=2).for_each(|id| _ = replica.read(id, Freshness::Current));
    replica.step(Input::Cancel(CallId(1)));
    assert_eq!(replica.wait(6000, &QUIET), ["5000 ms: 2: Unproven"]);
}

#[test]
fn a_watcher_starts_as_soon_as_the_replica_has_its_offset() {
    let mut replica = Replica::serving();
    assert_eq!(replica.read(1, Freshness::AtLeast(2)), ["1: ready"]);
    assert_eq!([replica.read(2, Freshness::AtLeast(4)), replica.records(3..4)], [NOTHING; 2]);
    assert_eq!(replica.records(4..5), ["2: ready"]);
}

#[test]
fn a_watcher_is_told_of_a_rewound_log_only_once_a_barrier_proves_it() {
    let waiting = || {
        let mut replica = Replica::serving();
        replica.read(1, Freshness::AtLeast(50));
        assert_eq!(replica.wait(3000, &QUIET), ["3000 ms: flush in 0 ms"]);
        replica.flush();
        replica
    };
    assert_eq!(waiting().batch_returns(), ["1: Rewound { last: 3, wanted: 50 }"]);
    assert_eq!(waiting().wait(6000, &QUIET), ["5000 ms: 1: Unproven"]);
}

#[test]
fn debug_waits_for_the_end_that_kafka_gives_after_it_arrived_and_writes_nothing() {
    let mut replica = Replica::serving();
    assert_eq!(replica.read(1, Freshness::LogEnd), ["ask"]);
    assert_eq!(replica.read(2, Freshness::LogEnd), NOTHING);
    assert_eq!(replica.span(0..3), ["1: ready", "ask"]);
    assert_eq!([replica.span(0..5), replica.records(3..4)], [NOTHING; 2]);
    assert_eq!(replica.records(4..5), ["2: ready"]);
    let header = replica.machine.debug_state().header;
    assert_eq!((header.offset, header.ordering_offset), (4, 0));

    replica.read(3, Freshness::LogEnd);
    replica.span(0..9);
    assert!(replica.wait(5000, &SpanAnswer::Covers(0..9)).contains(&"5000 ms: 3: ready".to_owned()));
}

#[test]
fn a_replica_that_does_not_serve_gives_only_reads_that_promise_no_freshness() {
    let all = [Freshness::Current, Freshness::AtLeast(9), Freshness::LogEnd, Freshness::Any];
    let ask_all = |replica: &mut Replica| (1..).zip(all).flat_map(|(id, it)| replica.read(id, it)).collect::<Vec<_>>();
    let refused = ["1: NotServing(WritesFail)", "2: NotServing(WritesFail)", "3: ready"];

    let mut replica = Replica::serving();
    replica.call(9, inc("c", 1));
    replica.flush();
    assert_eq!(ask_all(&mut replica), ["ask", "4: ready"]);
    assert_eq!(replica.appended(false)[2..5], refused);
    assert_eq!(ask_all(&mut replica), [&refused[..], &["4: ready"]].concat());
    assert!(ask_all(&mut Replica::starting(config())).iter().all(|line| line.ends_with("NotServing(Recovering)")));
    replica.step(Input::Abort);
    assert!(ask_all(&mut replica).iter().all(|line| line.ends_with("NotServing(Stopping)")));
}
