//! The calls that follow the load: they show whether replicas are alive, and put each through the edge cases.

use std::time::Duration;

use futures_util::future::join_all;
use kafkatable_runfolder::{Clock, EdgeCase, RunFolder};

use crate::{
    Error, Load, Replicas,
    actor::Actor,
    cases::{self, Case, Player},
    context::Context,
    drive::fresh_run_name,
    journal::HistoryFile,
    pace::Pace,
    session::Session,
};

/// Asks each replica alone, with no retry and no failover, and records every attempt in `states/probes.csv`.
pub struct Prober {
    context: Context,
    load: Load,
    file: HistoryFile,
    attempts: u64,
    /// Each with the replicas that have finished it.
    cases: Vec<(Case, Vec<String>)>,
    /// The places of the replicas that have answered ordinary operations.
    answering: Vec<usize>,
}

impl Prober {
    /// `replicas` are of one shard. An attempt fails if it is not answered within `deadline`.
    pub fn create(
        load: &Load,
        replicas: Replicas,
        folder: &RunFolder,
        clock: Clock,
        deadline: Duration,
    ) -> Result<Self, Error> {
        let shard = replicas.targets.first().map(|target| target.shard);
        let cases = shard.into_iter().flat_map(|shard| cases::all(load.kind, shard));
        let cases = cases.map(|case| (case, Vec::new())).collect();
        let pace = Pace::closed(clock, i64::MAX, Duration::ZERO);
        let context = Context::new(&Load { timeout: deadline, ..load.clone() }, replicas, clock, pace, i64::MAX);
        let file = HistoryFile::create(&folder.probes())?;
        Ok(Self { context, load: load.clone(), file, attempts: 0, cases, answering: Vec::new() })
    }

    fn actors(&self, per_replica: usize) -> impl Iterator<Item = Actor<'_>> {
        let run = fresh_run_name();
        (0..per_replica * self.context.connections.len()).map(move |number| {
            Actor::new(Session::probe(&self.context, number / per_replica), &self.load, &run, number as u32)
        })
    }

    /// Ordinary operations, and then the edge cases that leave little in the table. Returns whether all were answered.
    ///
    /// The cases run side by side, so a replica that hangs costs the deadline only once.
    pub async fn ask_and_play_small_cases(&mut self) -> Result<bool, Error> {
        let results = join_all(self.actors(1).map(async |mut actor| actor.read_and_write().await)).await;
        self.answering = (0..results.len()).filter(|&place| results[place].is_some()).collect();
        let player = Player { context: &self.context, places: &self.answering };
        let play = async |(case, finished_by): &mut (Case, Vec<String>)| {
            *finished_by = player.side_by_side(case).await;
            finished_by.len()
        };
        let finished = join_all(self.cases.iter_mut().filter(|(case, _)| !case.is_exclusive()).map(play)).await;
        self.save()?;
        Ok(finished.into_iter().chain([self.answering.len()]).all(|count| count == results.len()))
    }

    /// The other edge cases, one replica at a time. They leave long names in the table, and so in every snapshot.
    pub async fn play_large_cases(&mut self) -> Result<(), Error> {
        let (player, mut silent) = (Player { context: &self.context, places: &self.answering }, Vec::new());
        for (case, finished_by) in self.cases.iter_mut().filter(|(case, _)| case.is_exclusive()) {
            *finished_by = player.one_by_one(case, &mut silent).await;
        }
        self.save()
    }

    /// How many rows have been written.
    pub fn attempts(&self) -> u64 {
        self.attempts
    }

    pub fn edge_cases(&self) -> Vec<EdgeCase> {
        self.cases.iter().map(|(case, finished_by)| case.record(finished_by.clone())).collect()
    }

    /// Adds records to the log with `clients` clients at each replica, until `enough` says so. Returns whether all
    /// were answered.
    pub async fn fill(&mut self, clients: usize, enough: impl Fn() -> bool) -> Result<bool, Error> {
        let work = async |mut actor: Actor<'_>| {
            while !enough() {
                actor.work().await?;
                actor.session.commit();
            }
            Some(())
        };
        let results = join_all(self.actors(clients).map(work)).await;
        self.save()?;
        Ok(results.iter().all(Option::is_some))
    }

    /// The sessions are gone by now, and their last rows with them into the page.
    fn save(&mut self) -> Result<(), Error> {
        let page = self.context.page.take();
        self.attempts += page.attempts;
        Ok(self.file.append(&page.rows)?)
    }
}
