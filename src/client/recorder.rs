//! Writes clients' attempts as a history that the checker reads.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kafkatable_protocol::history;
use tokio::time::Instant;

use super::{Attempt, Failure};
use crate::Answer;

/// Writes a row for each attempt of the clients that [record to it](super::Client::record_to). Clones share the output.
///
/// A history holds every key and value that was sent or read, so guard it as you guard the table.
///
/// Rows are buffered, and written by the task whose attempt fills the buffer. After a write has failed nothing more is
/// written, since a history with a gap can look like a replica's fault. Requests go on, and [`flush`](Self::flush) and
/// [`finish`](Self::finish) return the error. If neither has returned it when the last clone is dropped, it is printed
/// to standard error.
pub struct Recorder<W: Write = File> {
    origin: Instant,
    output: Arc<Mutex<Output<W>>>,
}

struct Output<W: Write> {
    /// `None` after a write has failed, or once the history is finished.
    rows: Option<csv::Writer<W>>,
    error: Option<io::Error>,
    is_error_returned: bool,
}

impl<W: Write> Clone for Recorder<W> {
    fn clone(&self) -> Self {
        Self { origin: self.origin, output: Arc::clone(&self.output) }
    }
}

impl Recorder {
    /// Records to a new file that only its owner can read. It fails if the file exists.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        Self::new(options.write(true).create_new(true).open(path)?)
    }
}

impl<W: Write> Recorder<W> {
    /// Writes the header to `out`. The rows' times count from now, on tokio's clock.
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(history::HEADER.as_bytes())?;
        let output = Output { rows: Some(csv::Writer::from_writer(out)), error: None, is_error_returned: false };
        Ok(Self { origin: Instant::now(), output: Arc::new(Mutex::new(output)) })
    }

    /// Adds one row. A [hook](super::Client::on_attempt) that has more to do than to record can call this.
    pub fn record(&self, attempt: &Attempt<'_>) {
        let since_origin_ns = |time: Instant| (time - self.origin).as_nanos() as i64;
        let row = history::Attempt {
            request: attempt.request,
            replica: attempt.address.as_ref(),
            planned_ns: None,
            start_ns: since_origin_ns(attempt.start),
            end_ns: since_origin_ns(attempt.end),
            result: attempt.result.map(Answer::borrowed).map_err(Failure::status),
        };
        self.lock().write(|rows| history::write(rows, &row));
    }

    /// Writes the buffered rows out. It fails if any row so far could not be written.
    pub fn flush(&self) -> io::Result<()> {
        self.lock().flush()
    }

    /// Flushes, and gives the output back. It fails if a client or a clone could still add rows, so drop those first.
    pub fn finish(self) -> io::Result<W> {
        self.flush()?;
        let output = Arc::into_inner(self.output).ok_or_else(|| io::Error::other("the recorder is still in use"))?;
        let mut output = output.into_inner().unwrap_or_else(PoisonError::into_inner);
        // Another thread may have added a row since the flush above.
        output.flush()?;
        output.rows.take().expect("no write has failed").into_inner().map_err(csv::IntoInnerError::into_error)
    }

    fn lock(&self) -> MutexGuard<'_, Output<W>> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<W: Write> Output<W> {
    fn write(&mut self, write: impl FnOnce(&mut csv::Writer<W>) -> io::Result<()>) {
        if let Some(Err(error)) = self.rows.as_mut().map(write) {
            (self.rows, self.error) = (None, Some(error));
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write(csv::Writer::flush);
        let Some(error) = &self.error else { return Ok(()) };
        self.is_error_returned = true;
        Err(io::Error::new(error.kind(), format!("the history is incomplete: {error}")))
    }
}

impl<W: Write> Drop for Output<W> {
    fn drop(&mut self) {
        if !self.is_error_returned
            && let Err(error) = self.flush()
        {
            _ = writeln!(io::stderr(), "kafkatable: {error}");
        }
    }
}
