use std::sync::Arc;

use kafkatable::text::{Printable, Quoted, counted};
use kafkatable_kafka::{Cluster, ClusterLog};
use kafkatable_log::{Topic, Topics, snapshots::Backwards};

use crate::system::print;

const SNAPSHOTS_SHOWN: usize = 5;
const SETTINGS_SHOWN: [&str; 6] = [
    "retention.ms",
    "retention.bytes",
    "cleanup.policy",
    "min.insync.replicas",
    "unclean.leader.election.enable",
    "max.message.bytes",
];

pub fn print_table(cluster: &Arc<Cluster>, prefix: &str) -> anyhow::Result<()> {
    let shards = shards_under(cluster, prefix)?;
    print(format_args!("a table of {}", shards[0].shape()))?;
    shards.into_iter().try_for_each(|topics| print_shard(cluster, topics))
}

fn print_shard(cluster: &Arc<Cluster>, topics: Topics) -> anyhow::Result<()> {
    for name in Topic::ALL.into_iter().rev().map(|topic| topics.name(topic)) {
        let Some(info) = cluster.info(name)? else {
            print(format_args!("{name}: does not exist"))?;
            continue;
        };
        let (partitions, offsets) =
            (counted(info.partitions as u64, "partition"), kafkatable::text::offsets(&cluster.span(name)?));
        print(format_args!(
            "{name}: {offsets}; {partitions}, {} of {} copies in sync, leader {}",
            info.in_sync.len(),
            info.copies.len(),
            info.leader
        ))?;
        let settings = cluster.topic_settings(name)?;
        let shown = SETTINGS_SHOWN
            .iter()
            .filter_map(|&setting| Some(format!("{setting}={}", Printable(&settings.get(setting)?.value))));
        print(format_args!("  {}", shown.collect::<Vec<_>>().join(" ")))?;
    }

    let mut log = ClusterLog::new(cluster, topics);
    let mut newest = Vec::new();
    for topic in [Topic::Snapshot, Topic::Parts] {
        let (mut walk, before) = (Backwards::new(&mut log, topic)?, newest.len());
        while !walk.is_done() && newest.len() < before + 2 {
            walk.step(&mut log, &mut |found| {
                let Ok(view) = found.view else { return newest.push((i64::MAX, format!("damaged: {}", found.place))) };
                let (offset, author, size) =
                    (view.header.offset, Quoted(&view.header.replica), counted(found.bytes.len() as u64, "byte"));
                let (keys, clients) = (counted(view.keys as u64, "key"), counted(view.clients as u64, "client"));
                newest.push((
                    offset,
                    format!("offset {offset} by {author}: {keys}, {clients}, {size} ({})", found.place),
                ));
            })?;
        }
    }
    newest.sort();
    print("newest snapshots:")?;
    newest.iter().rev().take(SNAPSHOTS_SHOWN).try_for_each(|(_, line)| print(format_args!("  {line}")))
}

/// Each shard that has any topic. There is at least one.
pub fn shards_under(cluster: &Cluster, prefix: &str) -> anyhow::Result<Vec<Topics>> {
    let shards = Topics::under(prefix, &cluster.topic_names()?)?;
    anyhow::ensure!(!shards.is_empty(), "there is no table under the prefix {prefix:?}");
    Ok(shards)
}
