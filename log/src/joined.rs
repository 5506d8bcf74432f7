//! Several exports of one table, read as one log.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use crate::{Entry, Error, FolderLog, Log, Topic, Topics, Visit};

pub struct JoinedLog(Vec<FolderLog>);

impl JoinedLog {
    /// A log for each shard that any of `logs` is of, in their order.
    pub fn by_shard(logs: Vec<FolderLog>) -> Result<Vec<Self>, Error> {
        let tables: BTreeSet<_> = logs.iter().map(|log| (log.topics().prefix(), log.topics().shape())).collect();
        if tables.len() > 1 {
            let listed: Vec<_> = tables.iter().map(|(prefix, shape)| format!("{prefix:?} ({shape})")).collect();
            return Err(Error::Table(format!("the folders do not hold one table, but {}", listed.join(" and "))));
        }
        if logs.windows(2).any(|pair| pair[0].kept_prefix() != pair[1].kept_prefix()) {
            return Err(Error::Table(
                "a redacted copy of a log cannot be joined with a whole one; give --kafka or --log".to_owned(),
            ));
        }
        let mut shards = BTreeMap::<_, Vec<_>>::new();
        logs.into_iter().for_each(|log| shards.entry(log.topics().shard()).or_default().push(log));
        Ok(shards.into_values().map(Self).collect())
    }

    fn spans(&mut self, topic: Topic) -> Result<Vec<Range<i64>>, Error> {
        self.0.iter_mut().map(|log| log.span(topic)).collect()
    }
}

impl Log for JoinedLog {
    fn topics(&self) -> &Topics {
        self.0[0].topics()
    }

    fn span(&mut self, topic: Topic) -> Result<Range<i64>, Error> {
        Ok(self.spans(topic)?.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default())
    }

    fn read(&mut self, topic: Topic, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let spans = self.spans(topic)?;
        let mut next = offsets.start;
        while next < offsets.end {
            let holder =
                spans.iter().zip(&mut self.0).filter(|(span, _)| span.contains(&next)).max_by_key(|(span, _)| span.end);
            let later_starts = spans.iter().map(|span| span.start).filter(|&start| start > next);
            let end = holder
                .as_ref()
                .map(|(span, _)| span.end)
                .or(later_starts.min())
                .map_or(offsets.end, |end| end.min(offsets.end));
            match holder {
                Some((_, log)) => log.read(topic, next..end, visit)?,
                None => visit(Entry::Missing(next..end)),
            }
            next = end;
        }
        Ok(())
    }

    fn warnings(&self) -> Vec<String> {
        self.0.iter().flat_map(Log::warnings).collect()
    }

    fn damage(&self) -> Option<Error> {
        self.0.iter().find_map(Log::damage)
    }

    fn kept_prefix(&self) -> Option<&str> {
        self.0[0].kept_prefix()
    }
}
