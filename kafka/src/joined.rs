//! Several exports of one table, read as one log.

use std::ops::Range;

use crate::{Entry, Error, FolderLog, Log, Topic, Topics, Visit};

pub struct JoinedLog(Vec<FolderLog>);

impl JoinedLog {
    pub fn new(logs: Vec<FolderLog>) -> Result<Self, Error> {
        let prefixes: Vec<_> = logs.iter().map(|log| log.topics().prefix()).collect();
        if prefixes.is_empty() || prefixes.iter().any(|prefix| *prefix != prefixes[0]) {
            return Err(Error::Table(format!("the folders do not hold one table: their prefixes are {prefixes:?}")));
        }
        Ok(Self(logs))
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
}
