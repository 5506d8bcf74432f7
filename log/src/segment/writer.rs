//! Writes one topic's records as segment files.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use super::batch::{Builder, CONTROL};
use crate::{Error, Record};

const BATCH_BYTES: usize = 64 << 10;
/// Kafka addresses a segment with 32 bits.
const FILE_BYTES: usize = 1 << 30;
/// A marker that commits, version 0.
const MARKER_KEY: &[u8] = &[0, 0, 0, 1];

/// Offsets that it is given no record for are covered by a marker, as undelivered.
pub struct Writer {
    folder: PathBuf,
    path: PathBuf,
    file: File,
    file_bytes: usize,
    batch: Builder,
    next: i64,
}

impl Writer {
    /// Starts a partition's folder whose first offset is `start`.
    pub fn create(folder: &Path, start: i64) -> Result<Self, Error> {
        fs::create_dir_all(folder).map_err(Error::file(folder))?;
        let path = super::path(folder, start);
        let file = File::create(&path).map_err(Error::file(&path))?;
        Ok(Self { folder: folder.to_owned(), path, file, file_bytes: 0, batch: Builder::default(), next: start })
    }

    /// Offsets must rise.
    pub fn push(&mut self, record: Record<'_>) -> Result<(), Error> {
        if record.offset > self.next || self.batch.bytes() + record.bytes().len() > BATCH_BYTES {
            self.complete_to(record.offset)?;
            if self.file_bytes > FILE_BYTES {
                self.roll(record.offset)?;
            }
        }
        self.batch.push(record.offset, None, record);
        self.next = record.offset + 1;
        Ok(())
    }

    /// Ends the topic just before the offset `end`.
    pub fn finish(mut self, end: i64) -> Result<(), Error> {
        self.complete_to(end)?;
        self.file.sync_all().map_err(Error::file(&self.path))
    }

    fn complete_to(&mut self, end: i64) -> Result<(), Error> {
        self.write_batch(0)?;
        while self.next < end {
            let last = (end - 1).min(self.next + i64::from(i32::MAX));
            self.batch.push(
                self.next,
                Some(MARKER_KEY),
                Record { offset: last, timestamp_ms: -1, value: Some(&[0; 6]) },
            );
            self.write_batch(CONTROL)?;
            self.next = last + 1;
        }
        Ok(())
    }

    fn write_batch(&mut self, attributes: i16) -> Result<(), Error> {
        let batch = self.batch.take(attributes);
        self.file_bytes += batch.len();
        self.file.write_all(&batch).map_err(Error::file(&self.path))
    }

    fn roll(&mut self, start: i64) -> Result<(), Error> {
        self.file.sync_all().map_err(Error::file(&self.path))?;
        *self = Self::create(&self.folder, start)?;
        Ok(())
    }
}
