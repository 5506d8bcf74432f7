//! Finds a history's header, its separator and its columns.

use csv::ByteRecord;

use super::rows::Row;

/// How far into the file the header may lie.
pub const SEARCH_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy)]
pub enum Column {
    Client,
    Counter,
    Op,
    Key,
    Replica,
    StartNs,
    EndNs,
    Status,
    Value,
    Amount,
    Outcome,
    Offset,
    PlannedNs,
}

const NAMES: [&str; 13] = [
    "client",
    "counter",
    "op",
    "key",
    "replica",
    "start_ns",
    "end_ns",
    "status",
    "value",
    "amount",
    "outcome",
    "offset",
    "planned_ns",
];
/// The first so many are needed. Only incs have an amount.
const REQUIRED: usize = 9;

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

pub struct Layout {
    pub separator: u8,
    /// Where the header's line starts, and how many lines lie above it.
    pub position: u64,
    pub lines_above: u64,
    pub width: usize,
    places: [usize; NAMES.len()],
}

impl Layout {
    /// The header is the first line of `start` that names the most of our columns, under any usual separator.
    pub fn find(start: &[u8]) -> Result<Self, String> {
        let mut best: (usize, Result<Self, String>) = (
            1,
            Err(format!(
                "it has no header row; a history is CSV in UTF-8 with the columns {}",
                NAMES[..REQUIRED].join(", ")
            )),
        );
        let mut position = 0;
        for (lines_above, line) in (0..).zip(start.split_inclusive(|&byte| byte == b'\n')).take(100) {
            for &separator in b",;\t|".iter().filter(|separator| line.contains(separator)) {
                let mut header = ByteRecord::new();
                _ = builder(separator).from_reader(line).read_byte_record(&mut header);
                let known = header.iter().filter_map(column_of).count();
                if known > best.0 {
                    let layout = |places| Self { separator, position, lines_above, width: header.len(), places };
                    best = (known, places(&header).map(layout));
                }
            }
            if best.1.is_ok() {
                break;
            }
            position += line.len() as u64;
        }
        best.1
    }

    /// A column that the file or the row lacks is empty.
    #[inline]
    pub fn cell<'a>(&self, row: &Row<'a>, column: Column) -> &'a [u8] {
        row.cell(self.places[column as usize])
    }
}

pub fn builder(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn column_of(name: &[u8]) -> Option<usize> {
    NAMES.iter().position(|known| super::cells::is_word(name, known))
}

fn places(header: &ByteRecord) -> Result<[usize; NAMES.len()], String> {
    let mut places = [usize::MAX; NAMES.len()];
    for (place, name) in header.iter().enumerate() {
        let Some(column) = column_of(name) else { continue };
        if std::mem::replace(&mut places[column], place) != usize::MAX {
            return Err(format!("it has the column {} twice", NAMES[column]));
        }
        if [Column::Client, Column::Key].map(|text| text as usize).contains(&column) && name.trim_ascii() != name {
            return Err(format!(
                "the column {} is padded with spaces, which cannot be told from spaces in its values; remove those around the separators",
                NAMES[column]
            ));
        }
    }
    let missing: Vec<_> =
        (0..REQUIRED).filter(|&column| places[column] == usize::MAX).map(|column| NAMES[column]).collect();
    match missing.len() {
        0 => Ok(places),
        1 => Err(format!("it lacks the column {}", missing[0])),
        _ => Err(format!("it lacks the columns {}", missing.join(", "))),
    }
}
