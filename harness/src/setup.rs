//! What cluster a run is asked to build.

use std::{num::NonZeroU32, path::PathBuf, str::FromStr, sync::Arc, time::Duration};

use kafkatable::Shape;
use kafkatable_kafka::Cluster;

use crate::FaultList;

#[derive(Clone)]
pub struct Setup {
    /// The `kafkatable` binary, for the embedded broker and our own replicas.
    pub program: PathBuf,
    /// `None` starts the embedded broker.
    pub kafka: Option<Arc<Cluster>>,
    pub shape: Shape,
    /// For each shard.
    pub replicas: usize,
    /// They fill each shard's places in turn. There is at least one.
    pub templates: Vec<Template>,
    pub snapshot_every: NonZeroU32,
    pub faults: FaultList,
    pub ready_timeout: Duration,
    pub restart_delay: Duration,
    pub liveness_deadline: Duration,
    pub keep_topics: bool,
}

/// How a replica is started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Template {
    Builtin,
    /// A shell command with placeholders.
    Command(String),
}

impl FromStr for Template {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "builtin" => Ok(Self::Builtin),
            "" => Err("give \"builtin\", or a command with {kafka} {name} {port} {every} {prefix}"),
            _ => Ok(Self::Command(text.to_owned())),
        }
    }
}

impl Setup {
    /// The template of the replica at `place`, from 0. One that joins later is ours if ours take part, so that a
    /// replica under test stands alone among right ones.
    pub(crate) fn template(&self, place: usize) -> &Template {
        let builtin = self.templates.iter().find(|template| **template == Template::Builtin);
        builtin.filter(|_| place >= self.replicas).unwrap_or(&self.templates[place % self.templates.len()])
    }
}
