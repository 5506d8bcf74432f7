//! What a replica says that it holds.

use std::fmt;

use crate::{Kind, Shape, Shard, Shards, text::Quoted, wire::DescribeResponse};

/// The answer to `describe`. The default is that of a replica without that call: a whole table of counters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    pub kind: Kind,
    pub shard: Shard,
    /// Of its topics.
    pub prefix: Option<String>,
    /// The id of its Kafka cluster.
    pub cluster: Option<String>,
}

impl Description {
    /// `None` for a kind of table or a shard that this release does not know.
    pub fn from_wire(response: DescribeResponse) -> Option<Self> {
        Some(Self {
            kind: *Kind::ALL.get(usize::try_from(response.table).ok()?)?,
            shard: Shards::new(response.shards as usize)?.numbered(response.shard as usize)?,
            prefix: Some(response.prefix),
            cluster: Some(response.cluster).filter(|id| !id.is_empty()),
        })
    }

    pub fn to_wire(&self) -> DescribeResponse {
        DescribeResponse {
            table: self.kind as i32,
            shard: self.shard.number() as u32,
            shards: self.shard.shards().count() as u32,
            prefix: self.prefix.clone().unwrap_or_default(),
            cluster: self.cluster.clone().unwrap_or_default(),
        }
    }

    pub fn shape(&self) -> Shape {
        Shape::of(self.kind, self.shard)
    }

    /// False if the two are known to be of different tables.
    pub fn fits_with(&self, other: &Self) -> bool {
        let agree = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        self.shape() == other.shape() && agree(&self.prefix, &other.prefix) && agree(&self.cluster, &other.cluster)
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.shape())?;
        self.prefix.iter().try_for_each(|prefix| write!(f, " under the prefix {}", Quoted(prefix)))?;
        self.cluster.iter().try_for_each(|cluster| write!(f, " on the cluster {}", Quoted(cluster)))
    }
}
