//! The calls that show whether replicas are alive once faults have healed.

use std::time::Duration;

use futures_util::future::join_all;
use kafkatable_runfolder::{Clock, RunFolder};

use crate::{
    Error, Load, Replicas,
    actor::Actor,
    drive::fresh_run_name,
    edges::Case,
    journal::HistoryFile,
    pace::Pace,
    session::{Line, Session},
};

/// Per replica. An even and an odd number, since some cases differ by it.
const CLIENTS: usize = 2;
const ROUNDS: usize = 2;

/// Asks each replica alone, with no retry and no failover, and records every attempt in `states/probes.csv`.
pub struct Prober {
    line: Line,
    load: Load,
    file: HistoryFile,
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
        let pace = Pace::closed(clock, i64::MAX, Duration::ZERO);
        let line = Line::new(&Load { timeout: deadline, ..load.clone() }, replicas, clock, pace, i64::MAX);
        Ok(Self { line, load: load.clone(), file: HistoryFile::create(&folder.probes())? })
    }

    fn actors(&self, per_replica: usize) -> impl Iterator<Item = Actor<'_>> {
        let run = fresh_run_name();
        (0..per_replica * self.line.connections.len()).map(move |number| {
            Actor::new(Session::alone(&self.line, number / per_replica), &self.load, &run, number as u32)
        })
    }

    /// Ordinary operations and, unless the load has none, every edge case. Returns whether all were answered.
    pub async fn ask_everything(&mut self) -> Result<bool, Error> {
        let cases = if self.load.edge_cases > 0.0 { Case::all(false) } else { &[] };
        let ask = async |mut actor: Actor<'_>| {
            actor.read_and_write().await?;
            for &case in cases.iter().cycle().take(ROUNDS * cases.len()) {
                actor.play(case).await?;
            }
            Some(())
        };
        let results = join_all(self.actors(CLIENTS).map(ask)).await;
        self.save(&results)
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
        self.save(&results)
    }

    /// The actors are gone by now, and their last rows with them into the page.
    fn save(&mut self, results: &[Option<()>]) -> Result<bool, Error> {
        self.file.append(&self.line.page.take().rows)?;
        Ok(results.iter().all(Option::is_some))
    }
}
