//! Writes the waiting calls' records to the operations topic.
//!
//! One batch is in flight at a time, and the next holds all that arrived meanwhile. A request costs Kafka far more
//! than a record does, so the next also waits a moment for the clients that are just being answered: until it holds as
//! many calls as were waiting, and never longer than the last write took. So a lone call leaves at once, and batches
//! grow with the load, with no linger to tune.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use kafkatable_kafka::Producer;

use crate::shared::Shared;

const GATHER_MAX: Duration = Duration::from_millis(2);

pub fn run(shared: &Shared, mut producer: Producer) -> ! {
    producer.warm_up();
    let mut last_write = Duration::ZERO;
    loop {
        let mut core = shared.core.lock();
        core.record_max_bytes = producer.record_max_bytes();
        core.calls.want_full_batch();
        shared.batch_ready.wait_while_for(&mut core, |core| core.calls.is_batch_short(), last_write.min(GATHER_MAX));
        core.calls.want_any_batch();
        shared.batch_ready.wait_while(&mut core, |core| core.calls.is_batch_short() && !core.barriers.is_wanted());
        let mut batch = core.calls.take_batch();
        batch.extend(core.barriers.take());
        drop(core);
        let taken = Instant::now();
        if let Err(error) = producer.append(&batch) {
            tracing::warn!("calls fail until a write succeeds again: {error}");
            shared.update(|condition| condition.write_failed = true);
        }
        last_write = taken.elapsed();
    }
}

/// Wakes the appender only after the server has taken in the calls that arrived together, so that they leave together.
pub async fn gather(shared: Arc<Shared>) {
    loop {
        shared.batch_filled.notified().await;
        tokio::task::yield_now().await;
        shared.batch_ready.notify_one();
    }
}
