//! `run.json`: what a run was asked to do, and what only its harness could see.

use std::collections::BTreeMap;

use kafkatable_protocol::{Kind, Shape, Shard, Shards};
use serde::{Deserialize, Serialize};

use crate::EdgeCase;

/// The newest version of the run folder's format. Only a run with fixed edge cases needs it: an older checker would
/// take the rejections that they provoke for failures.
pub const FORMAT: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub format: u32,
    pub prefix: Option<String>,
    #[serde(rename = "table", with = "stored::kind")]
    pub kind: Kind,
    pub snapshot_every: Option<u32>,
    /// Whatever shapes the figures. Runs are comparable if these are equal.
    pub settings: BTreeMap<String, String>,
    pub seed: Option<u64>,
    /// The command that repeats the run, without Kafka settings.
    pub command: Vec<String>,
    pub versions: BTreeMap<String, String>,
    pub clock_origin_unix_ns: i64,
    /// Operations that begin before this time are warm-up: checked, but not in the figures.
    pub measure_from_ns: i64,
    pub thresholds: Vec<String>,
    pub strict: bool,
    pub allow: Vec<String>,
    /// True from the start of the run until all its files are complete.
    pub unfinished: bool,
    pub generator: Option<Generator>,
    /// The addresses given to `loadgen` that did not answer before the load or after it, each with the error.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub dead_replicas: BTreeMap<String, String>,
    /// By address, what the replicas call themselves in their snapshots.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub replica_names: BTreeMap<String, String>,
    /// One for each shard, in their order.
    #[serde(flatten, with = "stored::shards")]
    pub shards: Vec<ShardRun>,
}

impl Run {
    /// A run on a table of this shape, of which nothing else is known yet.
    pub fn on(shape: Shape) -> Self {
        let format = if shape == Shape::default() { 1 } else { 2 };
        Self { format, kind: shape.kind, shards: vec![ShardRun::default(); shape.shards.count()], ..Self::default() }
    }

    pub fn shape(&self) -> Shape {
        Shape { kind: self.kind, shards: Shards::new(self.shards.len()).unwrap_or_default() }
    }

    pub fn shard(&self, shard: Shard) -> Option<&ShardRun> {
        self.shards.get(shard.index())
    }
}

/// What a run saw of one shard, or of a whole table that has none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShardRun {
    /// The offset that followed the last record of the operations topic, before the run and after it.
    pub log_end_before: Option<i64>,
    pub log_end_after: Option<i64>,
    pub cluster: Option<Cluster>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watched: Option<Watched>,
}

/// How the watchers and scans ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Watched {
    /// Per watcher, the replica that it started at.
    pub first_replicas: Vec<String>,
    /// The messages of `watched.pb`.
    pub deliveries: u64,
    /// The replicas that have no `KafkaTableLive` service, and those that did not answer the last scan.
    pub without_service: Vec<String>,
    pub unscanned: Vec<String>,
    /// The offset that the watchers were to reach, and how long they had for it.
    pub final_offset: i64,
    pub deadline_s: f64,
}

/// How the load generator itself fared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Generator {
    /// The rows of `history.csv`.
    pub attempts: u64,
    pub cpu_us_per_attempt: f64,
    /// The share of the time that its busiest thread ran.
    pub busiest_thread_share: f64,
    /// The rest is for open loops only. This is the plan's mean rate.
    pub target_ops_per_s: Option<f64>,
    /// How long after its time an operation left although a client was free.
    pub lateness_p50_us: Option<f64>,
    pub lateness_p99_us: Option<f64>,
    /// The share of operations that had to wait for a free client.
    pub queued_share: f64,
    /// Operations that were planned and never sent.
    pub unsent: u64,
    pub interrupted: bool,
}

impl Generator {
    pub fn was_bottleneck(&self) -> bool {
        self.busiest_thread_share > 0.9 || self.lateness_p50_us.is_some_and(|median| median > 1000.0)
    }
}

/// The replicas that `run` started, and what happened to them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub replicas: Vec<String>,
    /// Those that have no `debug` service.
    pub without_debug: Vec<String>,
    pub faults_left_out: Vec<LeftOut>,
    pub incidents: Vec<Incident>,
    pub healed: Option<Healed>,
}

impl Cluster {
    /// Empty if the run did not get as far as playing them.
    pub fn edge_cases(&self) -> &[EdgeCase] {
        self.healed.as_ref().map_or(&[], |healed| &healed.edge_cases)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeftOut {
    pub fault: String,
    pub reason: String,
}

/// A replica crashed or hung when no fault was at work on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Incident {
    pub replica: String,
    pub time_ns: i64,
    pub what: String,
}

/// What the `liveness` rule measures from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Healed {
    pub deadline_s: f64,
    /// Where the operations topic ended when the last fault had healed.
    pub log_end: i64,
    /// A replica with no snapshot between `log_end` and this offset has had enough turns, and the whole deadline.
    pub snapshot_due: Option<i64>,
    /// Where it ended when the replicas were asked for their final states.
    pub final_log_end: i64,
    /// The rows of `probes.csv`. Folders of formats 1 and 2 do not say, so their rows are not known to be complete.
    pub probe_attempts: Option<u64>,
    pub edge_cases: Vec<EdgeCase>,
}

/// Where the file differs from the types.
mod stored {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub mod kind {
        use kafkatable_protocol::Kind;

        use super::*;

        pub fn serialize<S: Serializer>(kind: &Kind, out: S) -> Result<S::Ok, S::Error> {
            kind.name().serialize(out)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Kind, D::Error> {
            String::deserialize(input)?.parse().map_err(D::Error::custom)
        }
    }

    /// Shards stand in a list. The fields of a table without any stand among the run's own.
    pub mod shards {
        use super::*;
        use crate::ShardRun;

        #[derive(Deserialize)]
        struct Either {
            shards: Option<Vec<ShardRun>>,
            #[serde(flatten)]
            whole: ShardRun,
        }

        pub fn serialize<S: Serializer>(shards: &[ShardRun], out: S) -> Result<S::Ok, S::Error> {
            match shards {
                [whole] => whole.serialize(out),
                _ => out.collect_map((!shards.is_empty()).then_some(("shards", shards))),
            }
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<ShardRun>, D::Error> {
            let Either { shards, whole } = Either::deserialize(input)?;
            let shards = shards.unwrap_or_else(|| vec![whole]);
            shards.len().to_string().parse::<kafkatable_protocol::Shards>().map(|_| shards).map_err(D::Error::custom)
        }
    }
}
