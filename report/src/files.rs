//! The files that a run and a series both leave.

use std::{fs, io, path::Path};

use kafkatable::text::Printable;
use kafkatable_runfolder::{Error, RunFolder};

use crate::{document::Document, junit};

/// The version of `summary.json`.
pub const FORMAT: u32 = 1;
pub const PAGE: &str = "report.html";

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
        let texts = [
            ("junit.xml", junit::render(&self.junit)),
            ("summary.md", Ok(self.markdown.clone())),
            (PAGE, self.page.html()),
        ];
        for (name, text) in texts {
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

/// Keys stay exact for a parser, but JSON also goes to terminals, so what is not printable is written as an escape.
pub fn json(value: &serde_json::Value) -> String {
    let mut json = String::new();
    for character in format!("{value:#}\n").chars() {
        if character <= '~' || !Printable(character.encode_utf8(&mut [0; 4])).to_string().starts_with('\\') {
            json.push(character);
        } else {
            json.extend(character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    json
}
