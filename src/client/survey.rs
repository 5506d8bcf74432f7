//! Asks replicas what they hold, side by side, so that any number of dead ones costs the time of one.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;

use super::{Connection, Failure};
use crate::Description;

/// What one replica said that it holds, or why it did not.
pub type Described = Result<Arc<Description>, Failure>;

/// Calls that are open when it is dropped go on, and their connections keep the answers for later requests.
pub struct Survey<'a> {
    replicas: &'a [Connection],
    limit: Duration,
    calls: JoinSet<(usize, Described)>,
}

impl<'a> Survey<'a> {
    /// Each replica gets `limit` from the moment at which it is asked.
    pub fn new(replicas: &'a [Connection], limit: Duration) -> Self {
        Self { replicas, limit, calls: JoinSet::new() }
    }

    pub fn ask(&mut self, replicas: impl IntoIterator<Item = usize>) {
        for replica in replicas {
            let (connection, limit) = (self.replicas[replica].clone(), self.limit);
            self.calls.spawn(async move { (replica, connection.describe(limit).await) });
        }
    }

    /// The next replica to answer or fail, or `None` when all that were asked have.
    pub async fn next(&mut self) -> Option<(usize, Described)> {
        // Only a runtime that is shutting down cancels a task.
        self.calls.join_next().await?.ok()
    }
}

impl Drop for Survey<'_> {
    fn drop(&mut self) {
        self.calls.detach_all();
    }
}
