//! What a client tells its hook about each attempt.

use tokio::time::Instant;

use super::{Address, Failure};
use crate::{Answer, Request};

/// One try at having one replica answer a request, after it has ended. See [`on_attempt`](super::Client::on_attempt).
///
/// It has no `Debug`, since its key and its value do not belong in logs.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Attempt<'a> {
    pub request: Request<'a>,
    /// The replica's index in the list that the client was given.
    pub replica: usize,
    pub address: &'a Address,
    /// Read before anything was sent.
    pub start: Instant,
    /// Read after the answer or the failure had come.
    pub end: Instant,
    /// An attempt whose future was dropped has the code `Cancelled`, and may have run. If the replica failed to say
    /// what it holds, the failure is that of `describe`, and the request was not [sent](Failure::sent).
    pub result: Result<&'a Answer, &'a Failure>,
}
