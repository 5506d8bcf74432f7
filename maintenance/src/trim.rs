//! Plans the trim of one shard: all that lies before the two newest snapshots that a replay proves right.

use std::ops::Range;

use kafkatable_log::{
    Log, Topic,
    snapshots::{self, Backwards},
    trust::Trust,
};
use kafkatable_protocol::{snapshot::View, wire::SnapshotOrdering};
use prost::Message;

use crate::{
    Error, Progress,
    cuts::{Cuts, choose},
    verify::verify_snapshots,
};

/// What to do about a table that has had Java replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JavaReplicas {
    Refuse,
    /// Keep what they need to restart.
    Provide,
    /// They are gone for good.
    Ignore,
}

/// Offsets to drop from the start of a topic.
#[derive(Clone, Debug)]
pub struct Cut {
    pub topic: String,
    pub offsets: Range<i64>,
}

pub struct Trim {
    /// The offsets of the two snapshots that it rests on.
    pub kept: [i64; 2],
    pub provides_for_java: bool,
    /// In the order in which to make them. Snapshots go before their records, so that a replica that starts meanwhile
    /// never finds one without them.
    pub cuts: Vec<Cut>,
}

impl Trim {
    pub const TOO_FEW_SNAPSHOTS: &str =
        "the log does not hold two snapshots at different offsets that a replay proves right";

    /// `None` if the log has been trimmed before, and has had too few snapshots since.
    pub fn plan(log: &mut impl Log, java: JavaReplicas, progress: Progress<'_>) -> Result<Option<Self>, Error> {
        // Fixed before the snapshots are listed, so that nothing unseen is dropped.
        let spans = Topic::ALL.into_iter().map(|topic| log.span(topic)).collect::<Result<Vec<_>, _>>()?;
        let unfinished = Backwards::new(log, Topic::Parts)?.step(log, &mut |_| {})?;
        let all = verify_snapshots(log, true, progress)?;
        let Some([older, newer]) = choose(&all)? else {
            let was_trimmed = spans[Topic::Operations as usize].start > 0;
            return if was_trimmed { Ok(None) } else { Err(Error::Trim(Self::TOO_FEW_SNAPSHOTS.to_owned())) };
        };

        let mut cuts = Cuts(spans.iter().map(|span| span.end).collect());
        all.iter().filter(|snapshot| snapshot.offset >= older.offset).for_each(|snapshot| cuts.keep_snapshot(snapshot));
        unfinished.iter().for_each(|place| cuts.keep(Topic::Parts, place.first));
        let bytes = snapshots::load(log, older.place)?;
        let view = bytes.as_deref().and_then(|bytes| View::parse(bytes).ok());
        let header = view.ok_or_else(|| Error::Trim("another trim is under way".to_owned()))?.header;
        cuts.keep(Topic::Operations, header.seal.and_then(|seal| seal.anchor).map_or(older.offset, |last| last.offset));

        let java_entry = last_java_entry(log)?;
        let has_had_java = java_entry.is_some() || all.iter().any(|snapshot| snapshot.trust != Trust::Own);
        if has_had_java && java == JavaReplicas::Refuse {
            let reason = "the table has had Java replicas, and after a trim some of those restart with wrong values. Pass \
                          --no-java if they are gone for good, or --for-java to keep what the others need";
            return Err(Error::Trim(reason.to_owned()));
        }
        let provides_for_java = has_had_java && java == JavaReplicas::Provide;
        if provides_for_java {
            cuts.keep_for_java(&all, java_entry);
        }

        let cuts = Topic::ALL.into_iter().zip(spans).zip(cuts.0).filter(|((_, span), cut)| *cut > span.start);
        let cuts = cuts
            .map(|((topic, span), cut)| Cut { topic: log.topics().name(topic).to_owned(), offsets: span.start..cut });
        Ok(Some(Self { kept: [older.offset, newer.offset], provides_for_java, cuts: cuts.collect() }))
    }
}

fn last_java_entry(log: &mut impl Log) -> Result<Option<i64>, Error> {
    let (span, mut last) = (log.span(Topic::Ordering)?, None);
    log.read_records(Topic::Ordering, span, &mut |record| {
        if SnapshotOrdering::decode(record.bytes())
            .is_ok_and(|entry| !entry.reads_parts && !entry.replica_id.is_empty())
        {
            last = Some(record.offset);
        }
    })?;
    Ok(last)
}
