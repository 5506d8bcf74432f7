use std::{fs::File, io::Read, path::Path};

use kafkatable_protocol::{Answer, Method, Op, Request, StatusCode, Value, history::Attempt, text::Quoted};

use super::{
    cells::{self, Problem, Rounding},
    layout::{self, Column, Layout},
    rows::{self, Row},
};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Whole,
    /// The file stops inside its last row, which was left out.
    CutShort,
}

/// Hands each row to `visit`, which may refuse it with a reason.
pub fn read(path: &Path, mut visit: impl FnMut(&Attempt<'_>) -> Result<(), String>) -> Result<Ending, Error> {
    let mut file = File::open(path).map_err(Error::at(path))?;
    let mut start = Vec::new();
    file.by_ref().take(layout::SEARCH_BYTES).read_to_end(&mut start).map_err(Error::at(path))?;
    let layout = Layout::find(&start).map_err(Error::at(path))?;
    let source = start[layout.position as usize..].chain(file);

    let mut rounding = [Rounding::default(), Rounding::default()];
    let (mut ending, mut is_header) = (Ending::Whole, true);
    let read = rows::for_each(source, layout.separator, |row| {
        if std::mem::take(&mut is_header) || row.rest(0).trim_ascii().is_empty() {
            return Ok(());
        }
        if row.width() < layout.width && row.is_unterminated {
            ending = Ending::CutShort;
            return Ok(());
        }
        let line = layout.lines_above + row.line;
        let refuse = |problem: String| Error::at(path)(format!("row {line}{problem}"));
        if !row.rest(layout.width).is_empty() {
            let (cells, named) = (row.width(), layout.width);
            return Err(refuse(format!(" has {cells} cells, and the header has {named}; is a key's quoting lost?")));
        }
        let attempt = parse(&layout, &row).map_err(|(column, problem)| {
            let cell = String::from_utf8_lossy(layout.cell(&row, column));
            refuse(format!(", column {}: {} {problem}", column.name(), Quoted(&cell)))
        })?;
        rounding[0].see(line, attempt.start_ns);
        rounding[1].see(line, attempt.end_ns);
        visit(&attempt).map_err(|problem| refuse(format!(": {problem}")))
    });
    read.map_err(Error::at(path))??;
    for (column, rounding) in [Column::StartNs, Column::EndNs].into_iter().zip(rounding) {
        if let Some((line, time)) = rounding.found() {
            let cause = "was rounded to 15 digits, like all in its column; use the file as it was before a spreadsheet saved it";
            return Err(Error::at(path)(format!("row {line}, column {}: {time} {cause}", column.name())));
        }
    }
    Ok(ending)
}

#[inline]
fn parse<'a>(layout: &Layout, row: &Row<'a>) -> Result<Attempt<'a>, (Column, Problem)> {
    macro_rules! cell {
        ($column:ident, $read:expr) => {
            $read(layout.cell(row, Column::$column)).map_err(|problem| (Column::$column, problem))?
        };
    }
    let op = match cell!(Op, cells::method) {
        Method::Inc => Op::Inc(cell!(Amount, cells::number)),
        Method::Set => Op::Set(cell!(Value, cells::text)),
        method => Op::new(method, 0, ""),
    };
    let request = Request {
        client: cell!(Client, cells::text),
        counter: cell!(Counter, cells::number),
        key: cell!(Key, cells::text),
        op,
    };
    let start_ns = cell!(StartNs, cells::number);
    let (end_ns, result) = match cell!(Status, cells::status) {
        StatusCode::Ok => {
            let offset = cell!(Offset, cells::optional_number);
            let answer = match op {
                Op::Lookup => {
                    let text = cell!(Value, cells::text);
                    let is_found = cell!(Outcome, |outcome| cells::is_found(outcome, text));
                    Answer::read(if is_found { Value::Text(text) } else { Value::Missing }, offset)
                }
                Op::Set(_) | Op::Remove => Answer { outcome: cell!(Outcome, cells::outcome), value: None, offset },
                Op::Inc(_) | Op::Get => {
                    let value = cell!(Value, cells::optional_number).map(Value::Count);
                    Answer { outcome: cell!(Outcome, cells::outcome), value, offset }
                }
            };
            (cell!(EndNs, cells::number), Ok(answer))
        }
        code => (cell!(EndNs, cells::optional_number).unwrap_or(start_ns), Err(code)),
    };
    if end_ns < start_ns {
        return Err((Column::EndNs, "lies before start_ns"));
    }
    let planned_ns = cell!(PlannedNs, cells::optional_number);
    Ok(Attempt { request, replica: cell!(Replica, cells::text).trim_ascii(), planned_ns, start_ns, end_ns, result })
}
