//! Replays the operations topic through the model. Where records are missing it goes on from a snapshot, which it then
//! has to trust.

use std::ops::Range;

use kafkatable_log::{Entry, Log, Record, Topic, snapshots, trust};
use kafkatable_protocol::{Request, snapshot::View};

use crate::{
    Error,
    claims::Claims,
    model::{Effect, Model},
};

/// Each stretch reads to the log's end, so a log with more holes than this is not followed further.
const STRETCHES_MAX: usize = 8;

pub trait Observer {
    /// The model has been set to the state at `offset`, which is -1 for the empty table.
    fn start(&mut self, _model: &Model, _offset: i64) {}

    /// The model has the state that holds at all offsets from the last record up to just before `offset`.
    fn reach(&mut self, _model: &Model, _offset: i64) {}

    /// The key that this client will probably ask for next.
    fn likely_key(&self, _client: u32) -> Option<u32> {
        None
    }

    /// The model has applied a record. One that holds no request comes with `None`.
    fn record(&mut self, _model: &Model, _record: Record<'_>, _applied: Option<(Request<'_>, Effect)>) {}
}

/// What was replayed.
#[derive(Default)]
pub struct Coverage {
    /// The offsets at which the state is known.
    pub stretches: Vec<Range<i64>>,
    /// The snapshots that stretches start from, as places among the claims.
    pub trusted: Vec<usize>,
    pub holes: Vec<Range<i64>>,
    pub records: u64,
    pub damage: Option<kafkatable_log::Error>,
}

impl Coverage {
    pub fn knows_all(&self, offsets: Range<i64>) -> bool {
        self.stretches.iter().any(|stretch| stretch.start <= offsets.start && offsets.end <= stretch.end)
    }

    /// The offset that follows the last one replayed.
    pub fn end(&self) -> i64 {
        self.stretches.last().map_or(-1, |stretch| stretch.end)
    }
}

pub struct Walk<'a> {
    pub claims: &'a Claims,
    /// The offsets to replay, from the log's start.
    pub span: Range<i64>,
    /// A snapshot to start from, whatever the log reaches back to.
    pub from: Option<usize>,
    /// Told the offset that has been reached, now and then.
    pub progress: &'a dyn Fn(i64),
}

impl Walk<'_> {
    pub fn run(&self, log: &mut dyn Log, mut model: Model, observer: &mut impl Observer) -> Result<Coverage, Error> {
        let mut coverage = Coverage::default();
        let mut first_available = self.span.start;
        while coverage.stretches.len() < STRETCHES_MAX {
            let Some(offset) = self.begin_stretch(log, first_available, &mut model, &mut coverage)? else { break };
            observer.start(&model, offset);
            coverage.stretches.push(offset..offset + 1);
            let hole = self.replay(log, offset + 1, &mut model, observer, &mut coverage)?;
            observer.reach(&model, coverage.end());
            let Some(hole) = hole else { break };
            first_available = hole.end;
            coverage.holes.push(hole);
        }
        Ok(coverage)
    }

    /// Sets the model to a state from which the records at `first_available` and after go on. Returns its offset.
    fn begin_stretch(
        &self,
        log: &mut dyn Log,
        first_available: i64,
        model: &mut Model,
        coverage: &mut Coverage,
    ) -> Result<Option<i64>, Error> {
        let available = first_available..self.span.end;
        let mut load = |place, needs_trust: bool| -> Result<bool, Error> {
            let bytes = snapshots::load(log, place)?;
            let Some(view) = bytes.as_deref().and_then(|bytes| View::parse(bytes).ok()) else { return Ok(false) };
            let is_usable = !needs_trust
                || (trust::is_sound(&view, log.topics())
                    && trust::fits_log(log, &available, &view.header, &view.stretches)?);
            Ok(is_usable.then(|| model.load(&view)).is_some())
        };
        let chosen = self.from.filter(|_| coverage.stretches.is_empty());
        if first_available == 0 && chosen.is_none() {
            return Ok(self.claims.initial.map_or(Ok(true), |place| load(place, false))?.then_some(-1));
        }
        for number in chosen.into_iter().chain(self.claims.starts(&available)) {
            let claim = &self.claims.all[number];
            if claim.place().map_or(Ok(false), |place| load(place, chosen != Some(number)))? {
                coverage.trusted.push(number);
                return Ok(Some(claim.offset));
            }
        }
        Ok(None)
    }

    /// Extends the last stretch from `next` on. Returns the hole that ends it, if one does.
    fn replay(
        &self,
        log: &mut dyn Log,
        mut next: i64,
        model: &mut Model,
        observer: &mut impl Observer,
        coverage: &mut Coverage,
    ) -> Result<Option<Range<i64>>, Error> {
        let mut hole: Option<Range<i64>> = None;
        if next < self.span.end {
            let read = log.read(Topic::Operations, next..self.span.end, &mut |entry| match entry {
                _ if hole.is_some() => {}
                Entry::Missing(offsets) => hole = Some(offsets),
                Entry::Record(record) => {
                    observer.reach(model, record.offset);
                    let applied = Request::from_record(model.kind, record.bytes()).map(|request| {
                        (request, model.apply(record.offset, request, |client| observer.likely_key(client)))
                    });
                    observer.record(model, record, applied);
                    next = record.offset + 1;
                    coverage.records += 1;
                    if coverage.records.is_multiple_of(1 << 16) {
                        (self.progress)(next);
                    }
                }
            });
            match (read, &hole) {
                (Err(damage @ kafkatable_log::Error::Damaged { .. }), _) => coverage.damage = Some(damage),
                (Err(error), _) => return Err(error.into()),
                (Ok(()), Some(hole)) => next = hole.start,
                (Ok(()), None) => next = self.span.end,
            }
        }
        coverage.stretches.last_mut().expect("one was begun").end = next;
        Ok(hole.filter(|_| coverage.damage.is_none()))
    }
}
