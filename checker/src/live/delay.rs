//! How long after its answer a write reached each watcher. The answers' offsets tell, so it needs no log.

use kafkatable_protocol::{Op, Outcome};

use super::Seen;
use crate::{Delay, Evidence, history::History};

/// With more pairs of a write and a watcher than this, only every nth write is taken.
const PAIRS_MAX: usize = 1_000_000;

/// `None` if no write was delivered.
pub fn measure(all: &[Seen<'_>], evidence: &Evidence, histories: &[History]) -> Option<Delay> {
    let history_of = |seen: &Seen<'_>| &histories[seen.file.shard.index()];
    let writes: Vec<_> = all.iter().map(|seen| applied_writes(seen, evidence, history_of(seen))).collect();
    let pairs: usize = all.iter().zip(&writes).map(|(seen, writes)| seen.by_watcher.len() * writes.len()).sum();
    let stride = pairs.div_ceil(PAIRS_MAX).max(1);
    let mut delays_ns = Vec::new();
    for (seen, writes) in all.iter().zip(&writes) {
        for places in seen.by_watcher.values() {
            let first = &seen.observations[places[0]];
            let prefix = seen.prefixes.name(first.prefix);
            let mut observations = places.iter().map(|&place| &seen.observations[place]).peekable();
            // What the first update holds already happened before the watcher was there.
            for &(offset, answer_ns, key) in writes.iter().step_by(stride).filter(|write| write.0 > first.offset) {
                while observations.next_if(|observation| observation.offset < offset).is_some() {}
                if let Some(observation) =
                    observations.peek().filter(|_| history_of(seen).keys.name(key).starts_with(prefix))
                {
                    delays_ns.push(observation.arrival_ns.saturating_sub(answer_ns).max(0));
                }
            }
        }
    }
    delays_ns.sort_unstable();
    let at =
        |percent: usize| Some(*delays_ns.get((delays_ns.len() * percent).div_ceil(100).checked_sub(1)?)? as f64 / 1e3);
    Some(Delay {
        count: delays_ns.len() as u64,
        one_inc_in: stride as u64,
        p50_us: at(50)?,
        p99_us: at(99)?,
        max_us: at(100)?,
    })
}

/// The load's writes that changed a value after the warm-up: each one's offset, first answer and key, by offset.
fn applied_writes(seen: &Seen<'_>, evidence: &Evidence, history: &History) -> Vec<(i64, i64, u32)> {
    let from_ns = seen.file.run.map_or(i64::MIN, |run| evidence.runs[run].measure_from_ns);
    let files = seen.files_on_its_clock(evidence).into_iter().filter(|&file| !evidence.histories[file].is_probe);
    let mut writes: Vec<_> = files
        .flat_map(|file| history.rows_of_file(file))
        .map(|row| history.row(row))
        .filter(|row| row.start_ns() >= from_ns && row.op() != Op::Inc(0))
        .filter_map(|row| {
            let answer = row.result().ok().filter(|answer| answer.outcome == Outcome::Applied)?;
            Some((answer.offset?, row.end_ns(), row.key))
        })
        .collect();
    writes.sort_unstable();
    writes.dedup_by_key(|&mut (offset, ..)| offset);
    writes
}
