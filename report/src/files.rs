//! The files that a run and a series both leave.

use std::{fs, io, path::Path};

use kafkatable_runfolder::{Error, RunFolder};

use crate::{document::Document, junit};

/// The version of `summary.json`.
pub const FORMAT: u32 = 1;
pub const PAGE: &str = "report.html";
pub const TEXTS: [&str; 3] = ["junit.xml", "summary.md", PAGE];
pub const VIOLATIONS_FILE: &str = "violations.csv";
pub const UNANSWERED_FILE: &str = "unanswered.csv";
pub const SHEETS: [&str; 2] = [VIOLATIONS_FILE, UNANSWERED_FILE];

pub struct Files {
    pub junit: Vec<junit::Suite>,
    pub markdown: String,
    pub page: Document,
    pub json: String,
}

impl Files {
    /// An earlier `summary.json` goes first and the new one comes last, so that a write that breaks off leaves no
    /// verdict that the other files do not back.
    pub fn write(&self, folder: &Path, write_sheets: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let summary = RunFolder::at(folder).summary();
        fs::create_dir_all(folder).map_err(Error::at(folder))?;
        remove(&summary)?;
        write_sheets()?;
        let texts = [junit::render(&self.junit), Ok(self.markdown.clone()), self.page.html()];
        for (name, text) in TEXTS.into_iter().zip(texts) {
            let path = folder.join(name);
            RunFolder::write_whole(&path, text.map_err(Error::at(&path))?.as_bytes())?;
        }
        RunFolder::write_whole(&summary, self.json.as_bytes())
    }
}

pub fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(Error::at(path)),
    }
}
