//! Finds the key in which a wrong mirror or scan first differs from the replay.

use std::collections::BTreeMap;

use kafkatable_log::Log;
use kafkatable_protocol::text::Quoted;

use crate::{
    Error, Finding,
    case::Case,
    live::{Seen, mirror, replay::visit_offsets},
};

/// Each costs a copy of the table, so only a replica's first few are explained.
const EXPLAINED_PER_REPLICA: usize = 4;

/// `wrong` has the findings by their observations' places.
pub fn name_keys(
    case: &Case<'_>,
    seen: &Seen<'_>,
    log: &mut dyn Log,
    wrong: &mut BTreeMap<usize, Finding>,
) -> Result<(), Error> {
    if wrong.is_empty() {
        return Ok(());
    }
    let mut places: Vec<_> = wrong.keys().copied().collect();
    places.sort_by_key(|place| (seen.observations[*place].replica, wrong[place].order()));
    let by_replica = places.chunk_by(|&a, &b| seen.observations[a].replica == seen.observations[b].replica);
    let chosen: Vec<_> = by_replica.flat_map(|places| places.iter().take(EXPLAINED_PER_REPLICA)).collect();

    let (mut mirrors, mut place) = (Vec::new(), 0);
    mirror::follow(&seen.file.path, &case.history.keys, true, |_, mirror| {
        mirrors.extend(chosen.contains(&&place).then(|| (place, mirror.clone())));
        place += 1;
    })?;
    let offsets = mirrors.iter().map(|&(place, _)| seen.observations[place].offset);
    visit_offsets(case, log, &seen.prefixes, offsets, |number, model, _| {
        let (place, mirror) = &mirrors[number];
        let difference = mirror.first_difference(model, seen.prefixes.name(seen.observations[*place].prefix));
        if let Some(([key, expected, observed], finding)) = difference.zip(wrong.get_mut(place)) {
            finding.message += &format!(": {} is {observed}, and should be {expected}", Quoted(&key));
            *finding = Finding { key: Some(key), ..std::mem::take(finding).showing(expected, observed) };
        }
    })
}
