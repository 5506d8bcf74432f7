//! Steps through the batches of one segment file.

use std::{
    fs::File,
    io::{BufReader, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use super::{
    Batch, HEADER_BYTES, Header,
    batch::{MAGIC, MAGIC_AT},
};
use crate::Error;

pub enum Next {
    Batch(Header),
    End,
    /// The file ends inside a batch, as that of a live or crashed broker may.
    CutShort,
}

pub struct SegmentFile {
    path: PathBuf,
    reader: BufReader<File>,
    length: u64,
    /// Where the current batch starts and ends.
    start: u64,
    end: u64,
    /// What has been read of the current batch.
    bytes: Vec<u8>,
}

impl SegmentFile {
    /// Opens a file at `position`, where a batch starts.
    pub fn open(path: &Path, position: u64) -> Result<Self, Error> {
        let mut file = File::open(path).map_err(Error::file(path))?;
        let length = file.metadata().map_err(Error::file(path))?.len();
        file.seek(SeekFrom::Start(position)).map_err(Error::file(path))?;
        let reader = BufReader::with_capacity(16 << 10, file);
        Ok(Self { path: path.to_owned(), reader, length, start: position, end: position, bytes: Vec::new() })
    }

    /// Where the current batch starts, or where the last whole one ended.
    pub fn position(&self) -> u64 {
        self.start
    }

    pub fn damaged(&self, reason: impl ToString) -> Error {
        Error::Damaged { path: self.path.clone(), position: self.start, reason: reason.to_string() }
    }

    /// Moves to the next batch and reads its header.
    pub fn advance(&mut self) -> Result<Next, Error> {
        let unread = self.end - self.start - self.bytes.len() as u64;
        self.reader.seek_relative(unread as i64).map_err(Error::file(&self.path))?;
        self.start = self.end;
        self.bytes.clear();
        let left = self.length.saturating_sub(self.start);
        if left < HEADER_BYTES as u64 {
            return Ok(if left == 0 { Next::End } else { Next::CutShort });
        }
        let mut head = [0; HEADER_BYTES];
        self.reader.read_exact(&mut head).map_err(Error::file(&self.path))?;
        self.bytes.extend_from_slice(&head);
        if head == [0; HEADER_BYTES] && self.rest_is_zeros()? {
            return Ok(Next::End);
        }
        let header = Header::parse(&head).map_err(|defect| self.damaged(defect))?;
        self.end = self.start + left.min(header.bytes as u64);
        if header.bytes as u64 <= left {
            return Ok(Next::Batch(header));
        }
        // The checksum does not cover the length, so a damaged one looks like a cut unless the next batch is seen.
        let following = header.offsets.end.to_be_bytes();
        let bytes = self.bytes()?;
        if memchr::memmem::find_iter(bytes, &following).any(|at| bytes.get(at + MAGIC_AT) == Some(&MAGIC)) {
            return Err(self.damaged("the batch's length runs over the batches that follow it"));
        }
        Ok(Next::CutShort)
    }

    /// A broker that preallocates its files leaves zeros after the last batch.
    fn rest_is_zeros(&mut self) -> Result<bool, Error> {
        let first_other = self.reader.by_ref().bytes().find(|byte| !matches!(byte, Ok(0)));
        Ok(first_other.transpose().map_err(Error::file(&self.path))?.is_none())
    }

    /// The current batch as it is stored.
    pub fn bytes(&mut self) -> Result<&[u8], Error> {
        let read = self.bytes.len();
        self.bytes.resize((self.end - self.start) as usize, 0);
        self.reader.read_exact(&mut self.bytes[read..]).map_err(Error::file(&self.path))?;
        Ok(&self.bytes)
    }

    /// Checks the current batch and hands it to `read`.
    #[inline]
    pub(super) fn with_batch<T>(
        &mut self,
        read: impl FnOnce(Batch<'_>) -> Result<T, &'static str>,
    ) -> Result<T, Error> {
        Batch::parse(self.bytes()?).and_then(read).map_err(|defect| self.damaged(defect))
    }
}
