//! Which of a shard's replicas a session asks next, and when. Unlike a `Client`, it knows them all in advance.

use std::time::Duration;

use kafkatable::client::{Failure, pause_after};

/// Stays with a replica while it answers. After a failure it tries the next at once, and pauses only when all have
/// failed in a row.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    replica: usize,
    replicas: usize,
    failures: usize,
}

impl Route {
    /// Starts at `first`, modulo `replicas`, which must not be 0.
    pub fn new(first: usize, replicas: usize) -> Self {
        Self { replica: first % replicas, replicas, failures: 0 }
    }

    pub fn replica(&self) -> usize {
        self.replica
    }

    /// Moves on after a failed attempt. Returns the pause before the next, or `None` if a retry cannot help.
    pub fn failed(&mut self, failure: &Failure) -> Option<Duration> {
        if failure.is_final() {
            return None;
        }
        self.failures += 1;
        self.replica = (self.replica + 1) % self.replicas;
        Some(match (self.failures / self.replicas, self.failures % self.replicas) {
            (rounds, 0) => pause_after(rounds),
            _ => Duration::ZERO,
        })
    }

    /// Sleeps for a pause from [`failed`](Self::failed). A timer would turn no pause into a millisecond.
    pub async fn wait(pause: Duration) {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use kafkatable::client::Code;

    #[test]
    fn every_replica_is_tried_before_each_growing_pause() {
        let failure = Failure { code: Code::Unavailable, message: String::new(), sent: true };
        let mut route = Route::new(1, 2);
        let steps: Vec<_> = (0..14).map(|_| (route.replica(), route.failed(&failure).unwrap().as_millis())).collect();
        assert_eq!(steps[..4], [(1, 0), (0, 10), (1, 0), (0, 20)]);
        assert_eq!(steps[13], (0, 250));
        assert_eq!(route.failed(&Failure { code: Code::InvalidArgument, ..failure }), None);
    }
}
