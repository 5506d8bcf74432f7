//! How the Rust client repeats a request.

use std::time::Duration;

use kafkatable::{
    Client, Inc,
    client::{Error, Options},
};

use crate::support::{KEY, Port, Table, block_on, eventually};

#[test]
fn a_new_inc_after_a_repeated_one_runs() {
    let table = Table::new();
    let replica = table.replica("r1");
    let mut client = Client::new([&replica.address]).unwrap();
    let first = client.next_xid().clone();
    (0..2).for_each(|_| _ = block_on(client.inc(KEY, 1)).unwrap());
    client.resume_at(first);
    assert!(matches!(block_on(client.inc(KEY, 1)), Err(Error::Stale { .. })));
    assert_eq!(block_on(client.inc(KEY, 1)).unwrap(), Inc::Applied { value: 3 });
}

#[test]
fn a_request_with_an_unknown_outcome_is_retried_from_its_error_and_runs_once() {
    let table = Table::embedded();
    let (broker, replica) = (table.broker.as_ref().unwrap(), table.replica("r1"));
    let options = Options { deadline: Duration::from_millis(500), ..Options::default() };
    let mut client = Client::with_options([&replica.address], options.clone()).unwrap();
    broker.pause();
    // On a busy machine the time can be up before the inc is sent.
    let request = eventually("an inc that is sent", || match block_on(client.inc(KEY, 5)) {
        Err(Error::Unknown { request, .. }) => Some(request),
        _ => None,
    });
    broker.resume();

    let nobody = Port::reserve();
    let mut cut_off = Client::with_options([nobody.address.to_string()], options).unwrap();
    assert!(matches!(block_on(cut_off.retry(&request)), Err(Error::Unknown { .. })));

    let next = client.next_xid().clone();
    for _ in 0..2 {
        let answer = eventually("an answer", || block_on(client.retry(&request)).ok());
        assert_eq!(Inc::from(answer), Inc::Applied { value: 5 });
    }
    assert_eq!((client.next_xid(), replica.get(KEY)), (&next, 5));
}
