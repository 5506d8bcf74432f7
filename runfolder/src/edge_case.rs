//! The edge cases that a run put its replicas through, as `run.json` lists them.

use serde::{Deserialize, Serialize};

/// The keys and client ids of a case start with this, the case's name and a slash.
const PREFIX: &str = "loadgen/case/";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EdgeCase {
    /// It holds no slash.
    pub name: String,
    /// What the case does, as the rest of a sentence that starts with its name.
    pub what: String,
    /// Whether it cancels calls on purpose.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancels: bool,
    /// The replicas that went through all its steps.
    pub finished_by: Vec<String>,
}

impl EdgeCase {
    /// What the keys and client ids of the case with this name start with.
    pub fn prefix(name: &str) -> String {
        format!("{PREFIX}{name}/")
    }

    /// The name of the case that a key or a client id belongs to.
    pub fn name_in(text: &str) -> Option<&str> {
        Some(text.strip_prefix(PREFIX)?.split_once('/')?.0)
    }
}
