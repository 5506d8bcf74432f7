//! Collects rows and samples on a worker's thread, and writes them on another.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    rc::Rc,
};

use kafkatable_runfolder::{
    Error,
    history::{self, Attempt},
    latency::Sample,
};

/// What a worker hands over. `rows` holds only whole rows.
#[derive(Default)]
pub struct Page {
    pub rows: Vec<u8>,
    pub attempts: u64,
    pub samples: Vec<Sample>,
}

/// One client's rows. They reach the page only when [committed](Self::commit), so that a run which is killed leaves
/// all attempts of an operation or none: with half of them, a resent get could look like a wrong one.
pub struct Draft {
    writer: csv::Writer<Held>,
    page: Rc<RefCell<Page>>,
}

struct Held {
    rows: Vec<u8>,
    page: Rc<RefCell<Page>>,
}

impl Write for Held {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.rows.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.page.borrow_mut().rows.append(&mut self.rows);
        Ok(())
    }
}

impl Draft {
    pub fn new(page: &Rc<RefCell<Page>>) -> Self {
        let held = Held { rows: Vec::new(), page: Rc::clone(page) };
        Self { writer: csv::WriterBuilder::new().buffer_capacity(256).from_writer(held), page: Rc::clone(page) }
    }

    pub fn add(&mut self, attempt: &Attempt<'_>) {
        history::write(&mut self.writer, attempt).expect("writing to memory cannot fail");
        self.page.borrow_mut().attempts += 1;
    }

    pub fn commit(&mut self) {
        self.writer.flush().expect("writing to memory cannot fail");
    }
}

pub struct HistoryFile {
    path: PathBuf,
    file: File,
    bytes: u64,
}

impl HistoryFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        let file = fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| File::create(path))
            .map_err(Error::at(path))?;
        let mut history = Self { path: path.to_owned(), file, bytes: 0 };
        history.append(history::HEADER.as_bytes())?;
        Ok(history)
    }

    /// On a full disk the file is cut back to what was whole.
    pub fn append(&mut self, rows: &[u8]) -> Result<(), Error> {
        self.file.write_all(rows).inspect_err(|_| _ = self.file.set_len(self.bytes)).map_err(Error::at(&self.path))?;
        self.bytes += rows.len() as u64;
        Ok(())
    }
}
