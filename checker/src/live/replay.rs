//! A replay that keeps a digest per key prefix, and stops at given offsets. It is apart from the main pass, so that a
//! check without watchers pays nothing for it.

use kafkatable_log::{Log, Record};
use kafkatable_protocol::Request;

use crate::{
    Error,
    case::Case,
    digest::Digest,
    model::{Effect, Model},
    names::Names,
    token::Token,
    walk::Observer,
};

/// Calls `visit` for each of `offsets` at which the state is known, with its place among them, the model there, and
/// the digest of the values under each of `prefixes`.
pub fn visit_offsets(
    case: &Case<'_>,
    log: &mut dyn Log,
    prefixes: &Names,
    offsets: impl Iterator<Item = i64>,
    visit: impl FnMut(usize, &Model, &[Digest]),
) -> Result<(), Error> {
    let mut stops: Vec<_> = offsets.zip(0..).collect();
    stops.sort_unstable_by(|a, b| b.cmp(a));
    if !stops.is_empty() {
        // To the log's end, since where it is trimmed the snapshot to start from is chosen among those in reach.
        case.walk(log, None, i64::MAX, &mut Stops { prefixes, digests: Vec::new(), stops, visit })?;
    }
    Ok(())
}

struct Stops<'a, F> {
    prefixes: &'a Names,
    digests: Vec<Digest>,
    /// Offsets with their places, the next one last.
    stops: Vec<(i64, usize)>,
    visit: F,
}

impl<F> Stops<'_, F> {
    fn change(&mut self, model: &Model, key: &str, before: Token, after: Token) {
        let hash = model.keys.hash(key);
        for (prefix, digest) in (0..).zip(&mut self.digests) {
            if key.starts_with(self.prefixes.name(prefix)) {
                digest.change_value(hash, before, after);
            }
        }
    }
}

impl<F: FnMut(usize, &Model, &[Digest])> Observer for Stops<'_, F> {
    fn start(&mut self, model: &Model, offset: i64) {
        self.stops.retain(|&(stop, _)| stop >= offset);
        self.digests = vec![Digest::default(); self.prefixes.len()];
        for key in 0..model.keys.len() as u32 {
            self.change(model, model.keys.name(key), Token::NONE, model.value(key));
        }
    }

    fn reach(&mut self, model: &Model, offset: i64) {
        while let Some((_, place)) = self.stops.pop_if(|(stop, _)| *stop < offset) {
            (self.visit)(place, model, &self.digests);
        }
    }

    fn record(&mut self, model: &Model, _: Record<'_>, applied: Option<(Request<'_>, Effect)>) {
        if let Some((request, effect)) = applied.filter(|(_, effect)| effect.before != effect.value) {
            self.change(model, request.key, effect.before, effect.value);
        }
    }
}
