//! Copies a table's topics into a folder of segment files.

use std::{fs, ops::Range, path::Path};

use crate::{
    Entry, Error, Log, Topic,
    segment::{Partition, Writer},
};

/// Writes each topic from the offset that `from` gives, or from its start if that is later, to its present end.
/// Returns what was written, in the order of [`Topic::ALL`].
///
/// A topic's folder gets its name only when all are complete, so an export that was cut short is no table.
pub fn export(log: &mut dyn Log, folder: &Path, from: impl Fn(Topic) -> i64) -> Result<Vec<Range<i64>>, Error> {
    let targets = Topic::ALL.map(|topic| Partition::folder(folder, log.topics().name(topic)));
    if let Some(taken) = targets.iter().find(|target| target.exists()) {
        return Err(Error::File { path: taken.clone(), reason: "it exists already; export into a new folder".into() });
    }
    let unfinished = |target: &Path| target.with_added_extension("unfinished");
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
    targets.iter().try_for_each(|target| fs::rename(unfinished(target), target).map_err(Error::file(target)))?;
    Ok(spans)
}
