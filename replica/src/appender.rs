//! Writes the waiting calls' records to the operations topic.
//!
//! One batch is in flight at a time, and the next holds all that arrived meanwhile. So a lone call leaves at once,
//! and batches grow with the load, with no linger to tune.

use std::{sync::Arc, time::Instant};

use kafkatable_kafka::Producer;

use crate::shared::Shared;

pub fn run(shared: &Shared, mut producer: Producer) -> ! {
    producer.warm_up();
    loop {
        let mut core = shared.core.lock();
        shared.batch_ready.wait_while(&mut core, |core| core.calls.unwritten() == 0);
        let batch = core.calls.take_unwritten();
        drop(core);
        let taken = Instant::now();
        if let Err(error) = producer.append(&batch) {
            tracing::warn!("{error}");
            let mut core = shared.core.lock();
            core.calls.fail_before(taken);
            core.condition.write_failed = true;
        }
    }
}

/// Wakes the appender only after the server has taken in the calls that arrived together, so that they leave together.
pub async fn gather(shared: Arc<Shared>) {
    loop {
        shared.batch_started.notified().await;
        tokio::task::yield_now().await;
        shared.batch_ready.notify_one();
    }
}
