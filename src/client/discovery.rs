//! Finds out which table a list of replicas stands for.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, timeout};

use super::{
    Directory, Error, Failover, Failure,
    survey::{Described, Survey},
};
use crate::{Kind, Shape};

/// How long a new client waits for the replicas that are slow to say what they hold.
const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The table's shape, from whichever replica tells it first. `kind` is the one that the caller needs.
pub async fn shape(directory: &Directory, kind: Option<Kind>, deadline: Instant) -> Result<Shape, Error> {
    loop {
        match directory.shape() {
            Some(shape) if kind.is_none_or(|kind| kind == shape.kind) => return Ok(shape),
            Some(shape) => return Err(Error::WrongKind(shape.kind)),
            None => Box::pin(discover(directory, deadline)).await?,
        }
    }
}

/// Hears all that answer promptly before any is used, so that a list with another table's replica writes nothing.
async fn discover(directory: &Directory, deadline: Instant) -> Result<(), Error> {
    describe_all(directory, FIRST_WAIT.min((deadline - Instant::now()) / 4)).await?;
    Failover::new(directory, None, 0, Some(deadline)).next().await.map(drop)
}

/// What each replica says within `wait`, in their order. Fails if two of them are of different tables.
pub async fn describe_all(directory: &Directory, wait: Duration) -> Result<Vec<Described>, Error> {
    let mut results = vec![Err(Failure::late(wait)); directory.replicas.len()];
    let mut survey = Survey::new(&directory.replicas, directory.options.attempt_timeout.max(wait));
    survey.ask(0..results.len());
    let hear_all = async {
        while let Some((replica, result)) = survey.next().await {
            results[replica] = result;
        }
    };
    _ = timeout(wait, hear_all).await;
    let heard = (0..).zip(&results).filter_map(|(replica, result)| Some((replica, Arc::clone(result.as_ref().ok()?))));
    directory.admit_all(&heard.collect::<Vec<_>>())?;
    Ok(results)
}
