//! Sends the steps of edge cases to one shard's replicas, each call once, and records the attempts.

use std::time::Duration;

use futures_util::future::{join, join_all};
use kafkatable::client::{Code, Failure};
use kafkatable_runfolder::history::is_rejection;

use super::script::{Call, Case, Step};
use crate::{Target, context::Context, session::Session};

pub struct Player<'a> {
    pub context: &'a Context,
    /// The places of the replicas that take part.
    pub places: &'a [usize],
}

impl Player<'_> {
    /// Puts all replicas through the case at once. Returns those that finished it.
    pub async fn side_by_side(&self, case: &Case) -> Vec<String> {
        let results = join_all(self.places.iter().map(|&place| self.play(case, place))).await;
        let finished = self.places.iter().zip(results).filter(|(_, result)| result.is_ok());
        finished.map(|(&place, _)| self.target(place).name.clone()).collect()
    }

    /// Puts one replica after another through the case. Returns those that finished it. One that lets a call time
    /// out is added to `silent` and skipped from then on, since each further case could take the whole deadline.
    pub async fn one_by_one(&self, case: &Case, silent: &mut Vec<usize>) -> Vec<String> {
        let mut finished = Vec::new();
        for &place in self.places {
            if !silent.contains(&place) {
                match self.play(case, place).await {
                    Ok(()) => finished.push(self.target(place).name.clone()),
                    Err(failure) => silent.extend((failure.code == Code::DeadlineExceeded).then_some(place)),
                }
            }
        }
        finished
    }

    fn target(&self, place: usize) -> &Target {
        &self.context.replicas.targets[place]
    }

    /// Stops at the first call that fails and should not.
    async fn play(&self, case: &Case, place: usize) -> Result<(), Failure> {
        let (session, target, timeout) =
            (Session::probe(self.context, place), self.target(place), self.context.timeout);
        let peer = *self.places.iter().find(|&&other| other > place).unwrap_or(&self.places[0]);
        let send = async |call: &Call<String>| {
            let (request, replica) = (call.request(), if call.is_for_peer { peer } else { place });
            let start_ns = self.context.clock.now_ns();
            let result = self.context.connections[replica].attempt(request, timeout).await;
            session.note(request, replica, start_ns, &result);
            match result {
                Err(failure) if !is_rejection(request.check_limits().is_ok(), failure.status()) => Err(failure),
                _ => Ok(()),
            }
        };
        for step in case.steps_for(&target.name, place, target.shard) {
            let start_ns = self.context.clock.now_ns();
            match &step {
                Step::Send(call) => send(call).await?,
                Step::Together(first, second) => {
                    let (first, second) = join(send(first), send(second)).await;
                    first.and(second)?;
                }
                Step::Cancel(call) => {
                    let result = self.context.connections[place].attempt(call.request(), Duration::ZERO).await;
                    let result = result.map_err(|mut failure| {
                        if failure.code == Code::DeadlineExceeded {
                            failure.code = Code::Cancelled;
                        }
                        failure
                    });
                    session.note(call.request(), place, start_ns, &result);
                }
                Step::Misroute(call) => {
                    // A row goes to the shard of its key, where a right rejection would look like a failed call.
                    let result = self.context.connections[place].attempt(call.request(), timeout).await;
                    if !result.as_ref().is_err_and(Failure::is_final) {
                        session.note(call.request(), place, start_ns, &result);
                        result?;
                    }
                }
            }
        }
        Ok(())
    }
}
