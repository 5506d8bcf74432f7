//! Copies a table's topics into a folder of segment files.

use std::{
    fs::{self, Permissions},
    ops::Range,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use kafkatable_protocol::{Kind, Shard};

use crate::{
    Entry, Error, Log, Topic, Topics,
    folder::KEPT_PREFIX_FILE,
    segment::{Partition, Writer},
};

/// Writes each topic of each shard from the offset that `from` gives, or from its start if that is later, to its
/// present end. Returns what was written, by shard and then in the order of [`Topic::ALL`].
///
/// The topics' folders get their names only when all are complete, so an export that was cut short is no table, and can
/// be repeated.
pub fn export(
    logs: &mut [impl Log],
    folder: &Path,
    from: impl Fn(Shard, Topic) -> i64,
) -> Result<Vec<Vec<Range<i64>>>, Error> {
    let targets: Vec<_> = logs.iter().flat_map(|log| targets(log.topics(), folder)).collect();
    if let Some(taken) = targets.iter().find(|target| target.exists()) {
        return Err(Error::File { path: taken.clone(), reason: "it exists already; export into a new folder".into() });
    }
    let copy = |log: &mut dyn Log| {
        let shard = log.topics().shard();
        copy_shard(log, folder, |topic| from(shard, topic))
    };
    let spans = logs.iter_mut().map(|log| copy(log)).collect::<Result<_, _>>()?;
    if let Some(kept) = logs.first().and_then(Log::kept_prefix) {
        let path = folder.join(KEPT_PREFIX_FILE);
        fs::write(&path, format!("{kept}\n")).map_err(Error::file(&path))?;
    }
    targets.iter().try_for_each(|target| fs::rename(unfinished(target), target).map_err(Error::file(target)))?;
    Ok(spans)
}

fn targets(topics: &Topics, folder: &Path) -> [PathBuf; 4] {
    Topic::ALL.map(|topic| Partition::folder(folder, topics.name(topic)))
}

fn unfinished(target: &Path) -> PathBuf {
    target.with_added_extension("unfinished")
}

fn copy_shard(log: &mut dyn Log, folder: &Path, from: impl Fn(Topic) -> i64) -> Result<Vec<Range<i64>>, Error> {
    let targets = targets(log.topics(), folder);
    let operations = log.topics().name(Topic::Operations).to_owned();
    let trimmed = || {
        Error::request(
            "export",
            &operations,
            "the table was trimmed meanwhile, so the copy would have a gap; try again",
        )
    };
    let first_operation = log.span(Topic::Operations)?.start.max(from(Topic::Operations));
    let mut spans = Vec::new();
    for (topic, target) in Topic::ALL.into_iter().zip(&targets) {
        let span = log.span(topic)?;
        let span = from(topic).clamp(span.start, span.end)..span.end;
        // The snapshots that were copied may not reach the new start.
        if topic == Topic::Operations && span.start > first_operation {
            return Err(trimmed());
        }
        _ = fs::remove_dir_all(unfinished(target));
        let mut writer = Writer::create(&unfinished(target), span.start)?;
        // Strings may be secrets, which Kafka shows only to those who log in.
        if log.topics().kind() == Kind::Strings {
            fs::set_permissions(unfinished(target), Permissions::from_mode(0o700)).map_err(Error::file(target))?;
        }
        let mut written = Ok(());
        log.read(topic, span.clone(), &mut |entry| {
            if written.is_ok() {
                written = match entry {
                    Entry::Record(record) => writer.push(record),
                    Entry::Missing(_) => Err(trimmed()),
                };
            }
        })?;
        written?;
        writer.finish(span.end)?;
        spans.push(span);
    }
    Ok(spans)
}
