//! What a trim has to keep.

use kafkatable_checker::Snapshot;
use kafkatable_log::{Topic, trust::Trust};

use crate::Error;

/// The two newest right snapshots at different offsets that our replicas would start from.
pub fn choose(all: &[Snapshot]) -> Result<Option<[Snapshot; 2]>, Error> {
    let newest_two = |fits: &dyn Fn(&Snapshot) -> bool| {
        let mut right = all.iter().rev().filter(|snapshot| snapshot.is_verified && fits(snapshot));
        let newer = *right.next()?;
        Some([*right.find(|snapshot| snapshot.offset < newer.offset)?, newer])
    };
    let kept = newest_two(&|snapshot| snapshot.trust == Trust::Own && !snapshot.is_abridged)
        .or_else(|| newest_two(&|snapshot| matches!(snapshot.trust, Trust::Own | Trust::Foreign)));
    let Some(kept) = kept else { return Ok(None) };
    // A replica starts from the newest of its kind, and after the trim no replay could put that right.
    let would_be_loaded = |snapshot: &&Snapshot| {
        snapshot.offset >= kept[1].offset && [Trust::Own, kept[1].trust].contains(&snapshot.trust)
    };
    match all.iter().filter(would_be_loaded).find(|snapshot| !snapshot.is_verified) {
        Some(Snapshot { offset, .. }) => Err(Error::Trim(format!(
            "the snapshot of offset {offset} differs from the replay; see `kafkatable checker`"
        ))),
        None => Ok(Some(kept)),
    }
}

/// Per topic, the first offset that stays.
pub struct Cuts(pub Vec<i64>);

impl Cuts {
    pub fn keep(&mut self, topic: Topic, offset: i64) {
        self.0[topic as usize] = self.0[topic as usize].min(offset);
    }

    pub fn keep_snapshot(&mut self, snapshot: &Snapshot) {
        self.keep(snapshot.place.topic, snapshot.place.first);
        self.keep(Topic::Operations, snapshot.offset);
        self.keep(Topic::Ordering, snapshot.ordering_offset);
    }

    /// A Java replica reads no parts, may start from any record of the snapshot topic, and does not notice a gap.
    pub fn keep_for_java(&mut self, all: &[Snapshot], java_entry: Option<i64>) {
        let readable = || all.iter().filter(|snapshot| snapshot.place.topic == Topic::Snapshot);
        match readable().rfind(|snapshot| snapshot.is_verified) {
            Some(newest) => self.keep_snapshot(newest),
            None => {
                [Topic::Snapshot, Topic::Ordering, Topic::Operations].into_iter().for_each(|topic| self.keep(topic, 0))
            }
        }
        let first_kept = self.0[Topic::Snapshot as usize];
        readable()
            .filter(|snapshot| snapshot.place.first >= first_kept)
            .for_each(|snapshot| self.keep_snapshot(snapshot));
        // This entry is how the next trim knows.
        java_entry.into_iter().for_each(|entry| self.keep(Topic::Ordering, entry));
    }
}
