//! What watchers and scans saw, each delivery boiled down to its claim: "at this offset the keys under this prefix
//! have this digest". The `watch-state` rule judges the claims.

pub mod delay;
pub mod mirror;
pub mod replay;

use kafkatable_protocol::text::{Quoted, grouped};
use kafkatable_runfolder::{Watched, history::Ending};

use crate::{Error, Evidence, WatchFile, digest::Digest, history::History, names::Names};

/// A scan, or a watcher's mirror after one update.
#[derive(Clone, Copy)]
pub struct Observation {
    /// `None` for a scan.
    pub watcher: Option<u32>,
    pub replica: u32,
    pub prefix: u32,
    pub start_ns: i64,
    pub arrival_ns: i64,
    pub offset: i64,
    pub whole: bool,
    pub digest: Digest,
}

/// One run's observations of one shard.
pub struct Seen<'a> {
    pub file: &'a WatchFile,
    /// What the run says of its watchers, if the file holds all that they saw.
    pub watched: Option<&'a Watched>,
    /// In the file's order.
    pub observations: Vec<Observation>,
    /// Each watcher's observations, as places among all.
    pub by_watcher: std::collections::BTreeMap<u32, Vec<usize>>,
    pub replicas: Names,
    pub prefixes: Names,
}

impl<'a> Seen<'a> {
    /// Says in `missing` what is lacking.
    pub fn read(
        evidence: &'a Evidence,
        file: &'a WatchFile,
        histories: &[History],
        missing: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let watched = file.run.and_then(|run| evidence.runs[run].shard(file.shard)?.watched.as_ref());
        let (observations, by_watcher, replicas, prefixes) = Default::default();
        let mut seen = Self { file, watched, observations, by_watcher, replicas, prefixes };
        let ending = mirror::follow(&file.path, &histories[file.shard.index()].keys, false, |delivery, mirror| {
            if let Some(watcher) = delivery.watcher {
                seen.by_watcher.entry(watcher).or_default().push(seen.observations.len());
            }
            seen.observations.push(Observation {
                watcher: delivery.watcher,
                replica: seen.replicas.intern(&delivery.replica),
                prefix: seen.prefixes.intern(&delivery.key_prefix),
                start_ns: delivery.start_ns,
                arrival_ns: delivery.arrival_ns,
                offset: delivery.offset,
                whole: delivery.whole,
                digest: mirror.digest,
            });
        })?;
        let (path, count) = (file.path.display(), seen.observations.len() as u64);
        if let Some(watched) = seen.watched.take_if(|watched| count < watched.deliveries) {
            let (count, written) = (grouped(count), grouped(watched.deliveries));
            missing.push(format!("{path} has {count} of the {written} deliveries that its run wrote"));
        } else if ending == Ending::CutShort {
            missing.push(format!("{path} is cut short inside its last delivery"));
        } else if watched.is_some_and(|watched| watched.first_replicas.is_empty()) {
            missing.push("watchers were asked for, but no replica has the KafkaTableLive service".to_owned());
        } else if seen.by_watcher.is_empty() {
            missing.push(format!("{}no watcher got an update", file.shard.label()));
        }
        Ok(seen)
    }

    /// The history files whose times can be compared with the observations'.
    pub fn files_on_its_clock(&self, evidence: &Evidence) -> Vec<usize> {
        let is_on_clock = |&file: &usize| self.file.same_clock.contains(&evidence.histories[file].path);
        (0..evidence.histories.len()).filter(is_on_clock).collect()
    }

    pub fn replica(&self, observation: &Observation) -> &str {
        self.replicas.name(observation.replica)
    }

    pub fn describe(&self, observation: &Observation) -> String {
        let (replica, offset) = (Quoted(self.replica(observation)), observation.offset);
        let under = match self.prefixes.name(observation.prefix) {
            "" => String::new(),
            prefix => format!(" (keys under {})", Quoted(prefix)),
        };
        match observation.watcher {
            Some(watcher) => {
                format!("the mirror of watcher {watcher}{under} after the update of offset {offset} from {replica}")
            }
            None => format!("the scan of {replica} at offset {offset}{under}"),
        }
    }
}
