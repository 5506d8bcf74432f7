//! The segment files of one topic, read as a consumer would see them.

use std::{
    collections::HashMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use super::{Header, Next, SegmentFile};
use crate::{Entry, Error, Visit};

/// The bytes between two entries of the index.
const INDEX_STRIDE_BYTES: u64 = 128 << 10;

/// Where a batch lies.
#[derive(Clone, Copy)]
struct Mark {
    offset: i64,
    file: usize,
    position: u64,
}

/// What one pass over the batches' headers shows. Their records are checked when they are read.
#[derive(Default)]
pub struct Partition {
    files: Vec<PathBuf>,
    index: Vec<Mark>,
    offsets: Range<i64>,
    has_holes: bool,
    /// Per producer: where its unfinished transaction began, and the offsets of its aborted ones.
    open: HashMap<i64, i64>,
    aborted: HashMap<i64, Vec<Range<i64>>>,
    /// The file and the position at which the last batch is cut short.
    cut: Option<(PathBuf, u64)>,
    damage: Option<Error>,
}

impl Partition {
    /// The folder of a topic's only partition.
    pub fn folder(data: &Path, topic: &str) -> PathBuf {
        data.join(format!("{topic}-0"))
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder).map_err(Error::file(folder))? {
            let path = entry.map_err(Error::file(folder))?.path();
            let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".log")?.parse::<i64>().ok());
            files.extend(name.filter(|first| (0..i64::MAX / 2).contains(first)).map(|first| (first, path)));
        }
        files.sort();
        let mut partition = Self::default();
        for (first, path) in files {
            match partition.add_file(first, path) {
                Err(damage @ Error::Damaged { .. }) => partition.damage = Some(damage),
                other => other?,
            }
            if partition.damage.is_some() {
                break;
            }
        }
        Ok(partition)
    }

    /// Takes in the next file, whose name gives the offset `first`.
    pub fn add_file(&mut self, first: i64, path: PathBuf) -> Result<(), Error> {
        if let Some((path, position)) = self.cut.take() {
            return Err(Error::Damaged {
                path,
                position,
                reason: "the file ends inside a batch, and is not the last".into(),
            });
        }
        let end = self.offsets.end.max(first);
        self.has_holes |= !self.index.is_empty() && first > self.offsets.end;
        self.offsets = if self.index.is_empty() { first..first } else { self.offsets.start..end };
        let mut file = SegmentFile::open(&path, 0)?;
        self.files.push(path.clone());
        loop {
            let header = match file.advance()? {
                Next::Batch(header) => header,
                Next::End => return Ok(()),
                Next::CutShort => {
                    self.cut = Some((path, file.position()));
                    return Ok(());
                }
            };
            if header.offsets.start < self.offsets.end {
                return Err(file.damaged(format_args!(
                    "offset {} follows offset {}",
                    header.offsets.start,
                    self.offsets.end - 1
                )));
            }
            if header.is_control() {
                let aborts = file.with_batch(|batch| batch.aborts())?;
                if let Some(first) = self.open.remove(&header.producer).filter(|_| aborts) {
                    self.aborted.entry(header.producer).or_default().push(first..header.offsets.end);
                }
            } else if header.is_transactional() {
                // Checked now: a damaged flag would otherwise hide the rest of the log as an unfinished transaction.
                file.with_batch(|_| Ok(()))?;
                self.open.entry(header.producer).or_insert(header.offsets.start);
            }
            self.add_batch(header.offsets, file.position());
        }
    }

    /// Takes in a batch at `position` of the last file.
    pub fn add_batch(&mut self, offsets: Range<i64>, position: u64) {
        let file = self.files.len() - 1;
        if self.index.is_empty() {
            self.offsets.start = offsets.start;
        } else {
            self.has_holes |= offsets.start > self.offsets.end;
        }
        if self.index.last().is_none_or(|last| last.file != file || position >= last.position + INDEX_STRIDE_BYTES) {
            self.index.push(Mark { offset: offsets.start, file, position });
        }
        self.offsets.end = offsets.end;
    }

    /// Ends before the first transaction that is not finished, as a consumer's view does.
    pub fn span(&self) -> Range<i64> {
        self.offsets.start..self.open.values().copied().min().unwrap_or(self.offsets.end)
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    pub fn has_holes(&self) -> bool {
        self.has_holes
    }

    pub fn has_uncommitted_records(&self) -> bool {
        !self.open.is_empty() || !self.aborted.is_empty()
    }

    pub fn cut(&self) -> Option<&(PathBuf, u64)> {
        self.cut.as_ref()
    }

    pub fn damage(&self) -> Option<&Error> {
        self.damage.as_ref()
    }

    pub fn warnings(&self) -> Vec<String> {
        let cut = self.cut.iter().map(|(path, position)| {
            format!("{} is cut short in the batch at byte {position}; it was read up to there", path.display())
        });
        let open = self.open.values().min().map(|first| {
            format!(
                "a transaction is unfinished at offset {first} of {}; it was read up to there",
                self.files[0].display()
            )
        });
        cut.chain(open).collect()
    }

    /// Hands each batch that overlaps `offsets` to `visit`, until that returns false.
    pub fn batches(
        &self,
        offsets: Range<i64>,
        mut visit: impl FnMut(&Header, &mut SegmentFile) -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let before = self.index.partition_point(|mark| mark.offset <= offsets.start).saturating_sub(1);
        let Some(mark) = self.index.get(before).filter(|_| !offsets.is_empty()) else { return Ok(()) };
        for (number, path) in self.files.iter().enumerate().skip(mark.file) {
            let mut file = SegmentFile::open(path, if number == mark.file { mark.position } else { 0 })?;
            while let Next::Batch(header) = file.advance()? {
                let wanted = header.offsets.end > offsets.start && header.offsets.start < offsets.end;
                if (wanted && !visit(&header, &mut file)?) || header.offsets.end >= offsets.end {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn read(&self, offsets: Range<i64>, visit: Visit<'_>) -> Result<(), Error> {
        let mut next = offsets.start;
        let mut scratch = Vec::new();
        let mut reach = |visit: Visit<'_>, offsets: Range<i64>| {
            if offsets.start > next {
                visit(Entry::Missing(next..offsets.start));
            }
            next = offsets.end;
        };
        self.batches(offsets.clone(), |header, file| {
            file.with_batch(|batch| {
                if header.is_control() || self.is_aborted(header) {
                    reach(visit, header.offsets.clone());
                    return Ok(true);
                }
                batch.records(&mut scratch, |_, record| {
                    if offsets.contains(&record.offset) {
                        reach(visit, record.offset..record.offset + 1);
                        visit(Entry::Record(record));
                    }
                })?;
                Ok(true)
            })
        })?;
        reach(visit, offsets.end..offsets.end);
        Ok(())
    }

    fn is_aborted(&self, header: &Header) -> bool {
        let first = header.offsets.start;
        header.is_transactional()
            && self.aborted.get(&header.producer).is_some_and(|ranges| {
                ranges
                    .get(ranges.partition_point(|range| range.end <= first))
                    .is_some_and(|range| range.contains(&first))
            })
    }
}
