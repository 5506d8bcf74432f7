//! CSV files that are meant for a spreadsheet.

use std::{fmt::Display, fs::File, path::PathBuf};

use kafkatable_protocol::text::Printable;

use crate::Error;

/// Users' text as a cell that no spreadsheet takes for a formula, and that is safe to print.
pub fn text(text: &str) -> String {
    let starts_formula = |part: &str| part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
    let shown = Printable(text).to_string();
    // Where the semicolon is the list separator, it starts a new cell.
    let parts = shown.split(';').map(|part| if starts_formula(part) { format!("'{part}") } else { part.to_owned() });
    parts.collect::<Vec<_>>().join(";")
}

/// A value, or an empty cell.
pub fn optional(value: Option<impl Display>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// A CSV file whose errors name it.
pub struct Sheet {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl Sheet {
    pub fn create<'a>(path: PathBuf, columns: impl IntoIterator<Item = &'a str>) -> Result<Self, Error> {
        let mut sheet = Self { writer: csv::Writer::from_path(&path).map_err(Error::at(&path))?, path };
        sheet.row(columns)?;
        Ok(sheet)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<(), Error> {
        self.writer.write_record(cells).map_err(Error::at(&self.path))
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.writer.flush().map_err(Error::at(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_starts_a_formula() {
        let cells = ["=1+1", " @SUM(A1)", "-2+3", "\t=1", "a;=1", "plain"].map(text);
        assert_eq!(cells, ["'=1+1", "' @SUM(A1)", "'-2+3", "\\t=1", "a;'=1", "plain"]);
    }
}
