//! Splits CSV into rows on a thread of its own. That is nearly half of the work of reading a history.

use std::{
    io::{self, BufRead, BufReader, Read},
    sync::mpsc,
    thread,
};

use csv_core::{ReadRecordResult, ReaderBuilder};

/// A batch ends with the row that takes its bytes and cells past this.
const BATCH_SIZE: usize = 128 << 10;
const BATCHES_AHEAD: usize = 4;

#[derive(Clone, Copy)]
pub struct Row<'a> {
    /// All cells, with nothing between them, and where each ends.
    bytes: &'a [u8],
    ends: &'a [usize],
    /// From 1.
    pub line: u64,
    /// Whether it was the end of the file that closed it, and not a line break.
    pub is_unterminated: bool,
}

impl<'a> Row<'a> {
    pub fn width(&self) -> usize {
        self.ends.len()
    }

    /// A cell that the row lacks is empty.
    #[inline]
    pub fn cell(&self, place: usize) -> &'a [u8] {
        self.ends.get(place).map_or(&[], |&end| &self.bytes[self.start_of(place)..end])
    }

    /// The cells from `place` on, joined.
    #[inline]
    pub fn rest(&self, place: usize) -> &'a [u8] {
        &self.bytes[self.start_of(place.min(self.width()))..]
    }

    #[inline]
    fn start_of(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |before| self.ends[before])
    }
}

/// Hands each row to `visit`, in order, until that fails.
pub fn for_each<E>(
    source: impl Read + Send,
    separator: u8,
    mut visit: impl FnMut(Row<'_>) -> Result<(), E>,
) -> io::Result<Result<(), E>> {
    thread::scope(|scope| {
        let (send_full, full) = mpsc::sync_channel(BATCHES_AHEAD);
        let (send_used, used) = mpsc::channel();
        let splitter = scope.spawn(move || {
            let mut input = BufReader::with_capacity(BATCH_SIZE, source);
            let mut parser = ReaderBuilder::new().delimiter(separator).build();
            loop {
                let mut batch: Batch = used.try_recv().unwrap_or_default();
                let has_more = batch.fill(&mut input, &mut parser)?;
                if send_full.send(batch).is_err() || !has_more {
                    return Ok(());
                }
            }
        });
        let visited = full.into_iter().try_for_each(|batch| {
            batch.rows().try_for_each(&mut visit)?;
            _ = send_used.send(batch);
            Ok(())
        });
        let split: io::Result<()> = splitter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        split.map(|()| visited)
    })
}

/// Its buffers are longer than what they hold.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    ends: Vec<usize>,
    marks: Vec<Mark>,
}

/// Where a row ends in both buffers.
#[derive(Clone, Copy, Default)]
struct Mark {
    bytes: usize,
    ends: usize,
    line: u64,
    is_unterminated: bool,
}

impl Batch {
    /// Returns whether more may follow.
    fn fill(&mut self, input: &mut impl BufRead, parser: &mut csv_core::Reader) -> io::Result<bool> {
        self.marks.clear();
        let mut mark = Mark { line: parser.line(), ..Mark::default() };
        loop {
            let unread = input.fill_buf()?;
            mark.is_unterminated = unread.is_empty();
            let (result, read, written, ended) =
                parser.read_record(unread, &mut self.bytes[mark.bytes..], &mut self.ends[mark.ends..]);
            input.consume(read);
            (mark.bytes, mark.ends) = (mark.bytes + written, mark.ends + ended);
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len() + 1024, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len() + 64, 0),
                ReadRecordResult::End => return Ok(false),
                ReadRecordResult::Record => {
                    self.marks.push(mark);
                    if mark.bytes + mark.ends >= BATCH_SIZE {
                        return Ok(true);
                    }
                    mark.line = parser.line();
                }
            }
        }
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.marks.iter().scan(Mark::default(), |before, &mark| {
            let before = std::mem::replace(before, mark);
            let (bytes, ends) = (&self.bytes[before.bytes..mark.bytes], &self.ends[before.ends..mark.ends]);
            Some(Row { bytes, ends, line: mark.line, is_unterminated: mark.is_unterminated })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_those_of_the_csv_crate_across_batches() {
        let long = "x".repeat(3 * BATCH_SIZE);
        let line =
            |number: usize| format!("{number},\"a\"\"\r\n{}\",,\r\n", if number % 9000 == 7 { &long } else { "" });
        let text = format!("\u{feff}{}last,\"open", (0..30_000).map(line).collect::<String>());
        let mut expected = super::super::layout::builder(b',').from_reader(text.as_bytes()).into_byte_records();
        let visited = for_each(text.as_bytes(), b',', |row| {
            let record = expected.next().unwrap().unwrap();
            assert!((0..row.width()).map(|place| row.cell(place)).eq(&record));
            assert_eq!((row.line, row.is_unterminated), (record.position().unwrap().line(), row.cell(0) == b"last"));
            Ok::<_, ()>(())
        });
        assert!(matches!(visited, Ok(Ok(()))) && expected.next().is_none());
    }
}
