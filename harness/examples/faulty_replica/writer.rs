//! Writes requests to the operations topic, all that have queued up at once.

use std::{
    iter,
    sync::{Arc, mpsc::Receiver},
    thread,
};

use anyhow::Result;
use kafkatable::wire::ClientXid;
use kafkatable_kafka::{Acks, Producer, Settings};

use crate::{
    bug::Bug,
    replica::Replica,
    request::{Op, Request},
};

pub fn start(replica: &Arc<Replica>, topic: &str, queued: Receiver<Request>) -> Result<()> {
    // With the usual time-out a write outlasts a short cut, and no failure would be there to hide.
    let impatience = replica.has(Bug::AnswersOkOnFailedWrite).then(|| "message.timeout.ms=150".to_owned());
    let settings = Settings::new(&replica.config.kafka, None, impatience.as_slice())?;
    let producer = Producer::new(&settings, topic, Acks::ErrorsOnly)?;
    let replica = Arc::clone(replica);
    thread::spawn(move || write_batches(&replica, producer, &queued));
    Ok(())
}

fn write_batches(replica: &Replica, mut producer: Producer, queued: &Receiver<Request>) {
    producer.warm_up();
    let mut own_xids = (1..).map(|counter| ClientXid { clientid: "replica".to_owned(), counter });
    let mut invents = replica.has(Bug::InventsAnInc);
    for first in queued {
        let mut batch: Vec<_> = iter::once(first).chain(queued.try_iter()).collect();
        if replica.has(Bug::AltersAmounts) {
            for request in &mut batch {
                if let Op::Inc(amount) = &mut request.op {
                    *amount ^= i32::from(rand::random_ratio(1, 200));
                }
            }
        }
        if replica.has(Bug::RewritesIncs) {
            let incs: Vec<_> = batch.iter().filter(|request| request.is_write()).cloned().collect();
            batch.extend(incs.into_iter().zip(&mut own_xids).map(|(inc, xid)| Request { xid, ..inc }));
        }
        if std::mem::take(&mut invents) {
            batch.extend(own_xids.next().map(|xid| Request { xid, key: "starts".to_owned(), op: Op::Inc(1) }));
        }
        if let Err(error) = producer.append(batch.iter().map(Request::to_record)) {
            let reason = error.to_string();
            eprintln!("{reason}");
            batch.iter().for_each(|request| replica.write_failed(request, &reason));
        }
    }
}
