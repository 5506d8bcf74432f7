//! One topic's files, and its newest batches in memory.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::{self, File},
    io,
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafkatable_log::{
    Error,
    segment::{self, Batch, Partition},
};

pub type Settings = BTreeMap<String, String>;

const FILE_BYTES: u64 = 256 << 20;
/// Consumers that keep up are served from this much memory.
const RECENT_BYTES: usize = 2 << 20;
/// Kafka's default `max.message.bytes`.
const BATCH_MAX_BYTES: usize = 1_048_588;
/// Holds the offset that the topic was trimmed to, and its settings.
const NOTES_FILE: &str = "embedded.json";

pub struct TopicLog {
    /// Differs between topics that had the same name.
    pub incarnation: u64,
    folder: PathBuf,
    partition: Partition,
    trimmed_to: i64,
    settings: Settings,
    file: File,
    file_bytes: u64,
    /// The last batches, each with the offset that follows it.
    recent: VecDeque<(i64, Bytes)>,
    recent_start: i64,
    recent_bytes: usize,
}

pub fn storage_failed(error: Error) -> ResponseError {
    tracing::error!("{error}");
    ResponseError::KafkaStorageError
}

impl TopicLog {
    pub fn open(folder: &Path, incarnation: u64) -> Result<Self, Error> {
        let mut partition = Partition::open(folder)?;
        if let Some(damage) = partition.damage() {
            return Err(damage.clone());
        }
        if partition.has_uncommitted_records() || partition.has_holes() {
            let reason = "it has missing offsets or uncommitted transactions, which the embedded broker cannot serve";
            return Err(Error::File { path: folder.to_owned(), reason: reason.to_owned() });
        }
        let path = partition.files().last().cloned().unwrap_or_else(|| segment::path(folder, 0));
        let file = open_for_writing(&path)?;
        // What a kill cut short was never acknowledged.
        if let Some((_, position)) = partition.cut() {
            file.set_len(*position).map_err(Error::file(&path))?;
        }
        if partition.cut().is_some() || partition.files().is_empty() {
            partition = Partition::open(folder)?;
        }
        let notes = folder.join(NOTES_FILE);
        let (trimmed_to, settings) = match fs::read(&notes) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Default::default(),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(Error::file(&notes))?,
        };
        Ok(Self {
            incarnation,
            folder: folder.to_owned(),
            recent_start: partition.span().end,
            partition,
            trimmed_to,
            settings,
            file_bytes: file.metadata().map_err(Error::file(&path))?.len(),
            file,
            recent: VecDeque::new(),
            recent_bytes: 0,
        })
    }

    pub fn span(&self) -> Range<i64> {
        let span = self.partition.span();
        self.trimmed_to.clamp(span.start, span.end)..span.end
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn set_settings(&mut self, settings: Settings) -> Result<(), ResponseError> {
        self.settings = settings;
        self.save_notes()
    }

    /// Stores a producer's batch and returns its first offset.
    pub fn append(&mut self, batch: &[u8]) -> Result<i64, ResponseError> {
        let header = Batch::parse(batch).map_err(|_| ResponseError::CorruptMessage)?.header;
        if header.bytes != batch.len() || header.is_transactional() || header.is_control() {
            return Err(ResponseError::InvalidRecord);
        }
        if batch.len() > BATCH_MAX_BYTES {
            return Err(ResponseError::MessageTooLarge);
        }
        let base = self.span().end;
        let offsets = base..base + (header.offsets.end - header.offsets.start);
        let stored = Bytes::from([&base.to_be_bytes(), &batch[8..]].concat());
        self.write(offsets.clone(), &stored).map_err(storage_failed)?;
        self.recent_bytes += stored.len();
        self.recent.push_back((offsets.end, stored));
        while let Some((end, oldest)) = self.recent.pop_front_if(|_| self.recent_bytes > RECENT_BYTES) {
            (self.recent_start, self.recent_bytes) = (end, self.recent_bytes - oldest.len());
        }
        Ok(base)
    }

    fn write(&mut self, offsets: Range<i64>, batch: &[u8]) -> Result<(), Error> {
        if self.file_bytes > FILE_BYTES {
            let path = segment::path(&self.folder, offsets.start);
            (self.file, self.file_bytes) = (open_for_writing(&path)?, 0);
            self.partition.add_file(offsets.start, path)?;
        }
        if let Err(error) = self.file.write_all_at(batch, self.file_bytes) {
            _ = self.file.set_len(self.file_bytes);
            return Err(Error::file(&self.folder)(error));
        }
        self.partition.add_batch(offsets, self.file_bytes);
        self.file_bytes += batch.len() as u64;
        Ok(())
    }

    /// Whole batches from the one that holds `offset`: at least one if there is any, and then up to `limit_bytes`.
    pub fn read(&self, offset: i64, limit_bytes: usize) -> Result<Bytes, ResponseError> {
        let span = self.span();
        if !(span.start..=span.end).contains(&offset) {
            return Err(ResponseError::OffsetOutOfRange);
        }
        let mut out = Vec::new();
        let mut take = |batch: &[u8]| {
            let fits = out.is_empty() || out.len() + batch.len() <= limit_bytes;
            if fits {
                out.extend_from_slice(batch);
            }
            fits
        };
        if offset >= self.recent_start {
            let first = self.recent.partition_point(|(end, _)| *end <= offset);
            self.recent.range(first..).all(|(_, batch)| take(batch));
        } else {
            self.partition.batches(offset..span.end, |_, file| Ok(take(file.bytes()?))).map_err(storage_failed)?;
        }
        Ok(out.into())
    }

    /// Hides all records before `offset`, and deletes the files that hold nothing else. Returns the new start.
    pub fn trim(&mut self, offset: i64) -> Result<i64, ResponseError> {
        if !(0..=self.span().end).contains(&offset) {
            return Err(ResponseError::OffsetOutOfRange);
        }
        self.trimmed_to = self.trimmed_to.max(offset);
        self.save_notes()?;
        // Names sort as their offsets do.
        let boundary = segment::path(&self.folder, self.trimmed_to);
        let files = self.partition.files();
        let spent = &files[..files.partition_point(|path| *path <= boundary).saturating_sub(1)];
        if !spent.is_empty() {
            let removed = spent.iter().try_for_each(|path| fs::remove_file(path).map_err(Error::file(path)));
            self.partition = removed.and(Partition::open(&self.folder)).map_err(storage_failed)?;
        }
        Ok(self.span().start)
    }

    fn save_notes(&self) -> Result<(), ResponseError> {
        let path = self.folder.join(NOTES_FILE);
        let new = path.with_extension("new");
        let notes = serde_json::json!([self.trimmed_to, self.settings]).to_string();
        fs::write(&new, notes)
            .and_then(|()| fs::rename(&new, &path))
            .map_err(Error::file(&path))
            .map_err(storage_failed)
    }
}

fn open_for_writing(path: &Path) -> Result<File, Error> {
    File::options().write(true).create(true).truncate(false).open(path).map_err(Error::file(path))
}
