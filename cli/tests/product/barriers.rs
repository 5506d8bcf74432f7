//! A replica proves that it is up to date by reading back a record of its own.

use kafkatable::{BARRIER_CLIENT, live::scan_once};
use kafkatable_log::Topic;

use crate::support::{KEY, PATIENCE, Table, block_on};

#[test]
fn each_scan_waits_for_a_record_and_all_of_them_together_add_one_client_id() {
    let table = Table::new();
    table.create();
    for start in 0..2 {
        let replica = table.replica("r1");
        for scan in 0..2 {
            table.append_incs(1);
            let update = block_on(scan_once::<i32>(&replica.connection, "", PATIENCE)).unwrap();
            assert_eq!(update.values, [(KEY.to_owned(), 2 * start + scan + 1)]);
            assert_eq!(update.offset, i64::from(4 * start + 2 * scan + 1));
        }
    }
    let replica = table.replica("r1");
    table.sandbox.kafkatable(&format!("scan --allow-stale --replicas {}", replica.address)).exits(0);
    let clients = replica.state_at(8).client_counters;
    assert!(clients.len() == 5 && clients.contains_key(BARRIER_CLIENT), "{clients:?}");
    table.assert_audit_passes(&[&replica]);
    assert_eq!(table.span(Topic::Operations).end, 8, "neither a start, a stale scan nor `debug` writes anything");
}
