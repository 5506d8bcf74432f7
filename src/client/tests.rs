//! The client's failover, hook and recorder, on a scripted transport and a paused clock.

use std::{
    io,
    ops::ControlFlow,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use tokio::time::{Instant, timeout};

use super::{description::DESCRIBE, *};
use crate::{Answer, Method, Op, Value, Xid, grpc};

#[derive(Clone, Copy, Default)]
enum Behaviour {
    #[default]
    Answers,
    /// It says what it holds, and answers no request.
    Hangs,
    RefusesConnections,
}

#[derive(Default)]
struct State {
    behaviour: Behaviour,
    link: u64,
    describes: usize,
}

/// A replica without `describe`, as the Java ones are. Every counter that it holds is 7.
#[derive(Clone, Default)]
struct Replica(Arc<Mutex<State>>);

impl Replica {
    fn restart(&self, behaviour: Behaviour) {
        let mut state = self.0.lock().unwrap();
        (state.behaviour, state.link) = (behaviour, state.link + 1);
    }
}

impl Transport for Replica {
    fn unary(&self, path: &'static str, _: Bytes) -> BoxFuture<'_, Result<Bytes, Failure>> {
        let mut state = self.0.lock().unwrap();
        state.describes += usize::from(path == DESCRIBE);
        let result = match state.behaviour {
            Behaviour::RefusesConnections => Err(Failure::unsent("refused")),
            _ if path == DESCRIBE => Err(Failure::new(Code::Unimplemented, "no such call")),
            Behaviour::Hangs => return Box::pin(std::future::pending()),
            Behaviour::Answers => {
                Ok(grpc::unframe(Answer::<&str>::read(Value::Count(7), None).to_frame(Method::Get)).unwrap())
            }
        };
        Box::pin(async {
            tokio::task::yield_now().await;
            result
        })
    }

    fn stream(&self, _: &'static str, _: Bytes) -> BoxFuture<'_, Result<Box<dyn MessageStream>, Failure>> {
        Box::pin(async { Err(Failure::new(Code::Unimplemented, "no such call")) })
    }

    fn link(&self) -> Option<LinkId> {
        Some(LinkId(self.0.lock().unwrap().link))
    }

    fn separate(&self) -> Box<dyn Transport> {
        Box::new(self.clone())
    }
}

/// A client with the id `c`, and its replicas `r:0` and `r:1`.
fn cluster(behaviours: [Behaviour; 2]) -> (Client, [Replica; 2]) {
    let replicas = behaviours.map(|behaviour| Replica(Arc::new(Mutex::new(State { behaviour, ..State::default() }))));
    let connect = |index: usize| Connection::over(format!("r:{index}").parse().unwrap(), replicas[index].clone());
    let mut client = Client::over(vec![connect(0), connect(1)], Options::default()).unwrap();
    client.resume_at("c:1".parse().unwrap());
    (client, replicas)
}

/// The rows that `work` leaves, without the header and the empty cells at their ends.
async fn history(mut client: Client, work: impl AsyncFnOnce(&mut Client)) -> Vec<String> {
    let recorder = Recorder::new(Vec::new()).unwrap();
    client.record_to(&recorder);
    work(&mut client).await;
    drop(client);
    let text = String::from_utf8(recorder.finish().unwrap()).unwrap();
    text.lines().skip(1).map(|row| row.trim_end_matches(',').to_owned()).collect()
}

/// Sends a get along `route`, and gives it up after `attempts_max`. Returns each attempt's replica and its time.
async fn attempts(client: &Client, route: Route, attempts_max: usize) -> (Vec<(usize, u128)>, Result<Answer, Error>) {
    let (xid, start, mut seen) = (Xid::fresh(), Instant::now(), Vec::new());
    let hook = |attempt: &Attempt<'_>| {
        seen.push((attempt.replica, (attempt.start - start).as_millis()));
        if seen.len() < attempts_max { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let result = client.send(xid.request("k", Op::Get), route, hook).await;
    (seen, result)
}

#[tokio::test(start_paused = true)]
async fn each_attempt_of_a_failover_is_recorded_and_the_next_request_stays_with_the_new_replica() {
    let (client, _) = cluster([Behaviour::Hangs, Behaviour::Answers]);
    let rows = history(client, async |client| {
        assert_eq!((client.get("k").await.unwrap(), client.get("k").await.unwrap()), (7, 7));
    });
    let expected = [
        "c,1,get,k,,r:0,0,2000000000,deadline_exceeded",
        "c,1,get,k,,r:1,2000000000,2000000000,ok,7",
        "c,2,get,k,,r:1,2000000000,2000000000,ok,7",
    ];
    assert_eq!(rows.await, expected);
}

#[tokio::test(start_paused = true)]
async fn an_attempt_whose_future_is_dropped_is_recorded_as_cancelled() {
    let (client, _) = cluster([Behaviour::Hangs; 2]);
    let rows = history(client, async |client| {
        timeout(Duration::from_secs(1), client.inc("k", 5)).await.unwrap_err();
    });
    assert_eq!(rows.await, ["c,1,inc,k,5,r:0,0,1000000000,cancelled"]);
}

#[tokio::test(start_paused = true)]
async fn every_replica_is_tried_before_each_growing_pause_until_the_hook_gives_up() {
    let (client, _) = cluster([Behaviour::RefusesConnections; 2]);
    let (seen, result) = attempts(&client, Route { first: 1, ..Route::default() }, 15).await;
    assert_eq!(seen[..6], [(1, 0), (0, 0), (1, 10), (0, 10), (1, 30), (0, 30)]);
    assert_eq!((seen.len(), seen[14].1 - seen[13].1), (15, 250));
    assert!(matches!(result, Err(Error::Unreachable { .. })), "{result:?}");
}

#[tokio::test(start_paused = true)]
async fn a_restarted_replica_is_described_again_and_comes_first_only_if_the_route_waits_for_it() {
    let (client, [first, _]) = cluster([Behaviour::Answers; 2]);
    client.shape().await.unwrap();
    first.restart(Behaviour::Answers);
    assert_eq!(attempts(&client, Route::default(), 1).await.0, [(1, 0)]);
    let waiting = || attempts(&client, Route { waits_for_first: true, ..Route::default() }, 1);
    let (one, other) = tokio::join!(waiting(), waiting());
    assert_eq!([one.0, other.0], [[(0, 0)]; 2]);
    assert_eq!(first.0.lock().unwrap().describes, 2, "it is asked once for each link");
}

#[tokio::test(start_paused = true)]
async fn a_first_attempt_that_is_cancelled_on_purpose_is_retried_at_the_next_replica() {
    let (client, _) = cluster([Behaviour::Hangs, Behaviour::Answers]);
    let route = Route { cancel_first_after: Some(Duration::from_millis(5)), ..Route::default() };
    let (seen, result) = attempts(&client, route, usize::MAX).await;
    assert_eq!((seen, result.unwrap().count()), (vec![(0, 0), (1, 5)], Some(7)));
    let (_, result) = attempts(&client, route, 1).await;
    assert!(matches!(result, Err(Error::Unknown { .. })), "{result:?}");
}

#[tokio::test(start_paused = true)]
async fn a_write_error_stops_no_request_and_is_returned_by_flush_and_finish() {
    let (mut client, _) = cluster([Behaviour::Answers; 2]);
    let recorder = Recorder::new(io::Cursor::new([0; 200])).unwrap();
    client.record_to(&recorder);
    for _ in 0..1000 {
        assert_eq!(client.get("k").await.unwrap(), 7);
    }
    drop(client);
    assert_eq!(recorder.flush().unwrap_err().kind(), io::ErrorKind::WriteZero);
    assert!(recorder.finish().unwrap_err().to_string().starts_with("the history is incomplete"));
}

#[tokio::test]
async fn a_history_cannot_be_finished_while_a_client_records_to_it() {
    let (mut client, _) = cluster([Behaviour::Answers; 2]);
    let recorder = Recorder::new(Vec::new()).unwrap();
    client.record_to(&recorder);
    assert!(recorder.finish().unwrap_err().to_string().contains("still in use"));
}
