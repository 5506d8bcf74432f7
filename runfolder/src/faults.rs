//! `faults.csv`: what the harness did on purpose, and when.

use std::path::Path;

use kafkatable_protocol::Shard;
use serde::{Deserialize, Serialize};

use crate::{Error, RunFolder};

/// The `fault` of a row whose `offset` holds an undecodable record.
pub const JUNK: &str = "junk";

/// The `target` of a fault that all shards suffer.
pub const BROKER: &str = "broker";

/// A fault that took effect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub fault: String,
    /// A replica's name, `all`, `broker` or `log`.
    pub target: String,
    pub start_ns: i64,
    pub end_ns: i64,
    /// Where a record was put into the operations topic.
    pub offset: Option<i64>,
    pub detail: String,
    /// Each shard has a file of its own.
    #[serde(skip)]
    pub shard: Shard,
}

pub fn write(path: &Path, faults: &[Fault]) -> Result<(), Error> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(Vec::new());
    writer.write_record(["fault", "target", "start_ns", "end_ns", "offset", "detail"]).map_err(Error::at(path))?;
    faults.iter().try_for_each(|fault| writer.serialize(fault)).map_err(Error::at(path))?;
    RunFolder::write_whole(path, &writer.into_inner().map_err(Error::at(path))?)
}

/// No file means no faults.
pub fn read(path: &Path, shard: Shard) -> Result<Vec<Fault>, Error> {
    if !path.exists() {
        return Ok(Vec::new());
    }
    let rows = csv::Reader::from_path(path).map_err(Error::at(path))?.into_deserialize();
    rows.map(|row| row.map(|fault| Fault { shard, ..fault }).map_err(Error::at(path))).collect()
}
