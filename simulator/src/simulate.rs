//! Plays one scenario, and judges it.

use std::time::Duration;

use tempfile::TempDir;

use crate::{
    Coverage, Promise, Scenario, Violation,
    judge::judge,
    panics, phases,
    world::{ProcessId, Sim, World},
};

pub struct Outcome {
    pub violation: Option<Violation>,
    /// A hash of every step that had an output, and of every history.
    pub digest: u64,
    pub simulated: Duration,
    pub coverage: Coverage,
    /// What happened, each with its time in milliseconds. Empty unless it was asked for.
    pub notes: Vec<(u64, String)>,
}

thread_local! {
    /// For the files that the checker reads.
    static FOLDER: TempDir = TempDir::new().expect("a temporary folder");
}

pub fn simulate(scenario: &Scenario, takes_notes: bool) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    let runtime = runtime.expect("a runtime without I/O needs nothing of the system");
    let sim = runtime.block_on(async { Sim::new(World::new(scenario, takes_notes)) });
    let (simulated_ms, panic) = panics::catch(|| {
        runtime.block_on(async {
            phases::play(&sim, scenario).await;
            let mut world = sim.world();
            (0..world.processes.len()).for_each(|id| world.end_process(ProcessId(id)));
            if world.violation.is_none() {
                FOLDER.with(|folder| judge(&mut world, folder.path()));
            }
            world.now_ms()
        })
    });
    drop(runtime);
    let mut world = sim.world();
    Outcome {
        // Whatever else went wrong may follow from the task that was lost.
        violation: panic.map(|detail| Violation { promise: Promise::NoPanic, detail }).or(world.violation.take()),
        digest: world.trace.digest(),
        simulated: Duration::from_millis(simulated_ms.unwrap_or(0)),
        coverage: std::mem::take(&mut world.coverage),
        notes: world.notes.take().unwrap_or_default(),
    }
}
