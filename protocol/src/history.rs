//! The rows of `history.csv`, in which clients record their attempts for the checker.

use std::io::{self, Write};

use crate::{Answer, Op, Outcome, Request, StatusCode, Value};

/// One call to one replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt<'a> {
    pub request: Request<'a>,
    pub replica: &'a str,
    /// In an open loop, when the operation was due.
    pub planned_ns: Option<i64>,
    pub start_ns: i64,
    pub end_ns: i64,
    /// A failure leaves the outcome open.
    pub result: Result<Answer<&'a str>, StatusCode>,
}

/// A lookup's `outcome` when it saw a value. Otherwise it is `NOT_FOUND`.
pub const FOUND: &str = "FOUND";

/// No answer is in the last column, so a row that is cut short has too few cells and cannot be misread.
pub const HEADER: &str =
    "client,counter,op,key,amount,replica,start_ns,end_ns,status,value,outcome,offset,planned_ns\n";

/// Writes one row. Keys and names are kept exactly, so this file is not safe to open in a spreadsheet.
pub fn write(out: &mut csv::Writer<impl Write>, attempt: &Attempt<'_>) -> io::Result<()> {
    write_cells(out, attempt).map_err(|error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })
}

fn write_cells(out: &mut csv::Writer<impl Write>, attempt: &Attempt<'_>) -> csv::Result<()> {
    let Attempt { request, replica, planned_ns, start_ns, end_ns, result } = *attempt;
    let answer = result.unwrap_or_default();
    out.write_field(request.client)?;
    number(out, Some(request.counter))?;
    out.write_field(request.op.method().name())?;
    out.write_field(request.key)?;
    number(out, request.op.amount())?;
    out.write_field(replica)?;
    number(out, Some(start_ns))?;
    number(out, Some(end_ns))?;
    out.write_field(result.err().unwrap_or(StatusCode::Ok).name())?;
    match (request.op, answer.value) {
        (Op::Set(text), _) | (_, Some(Value::Text(text))) => out.write_field(text)?,
        _ => number(out, answer.count())?,
    }
    out.write_field(match (answer.value, answer.outcome) {
        (Some(Value::Text(_)), _) => FOUND,
        (Some(Value::Missing), _) => Outcome::NotFound.as_str_name(),
        (_, Outcome::Unspecified) => "",
        (_, outcome) => outcome.as_str_name(),
    })?;
    number(out, answer.offset)?;
    number(out, planned_ns)?;
    out.write_record(None::<&[u8]>)
}

fn number(out: &mut csv::Writer<impl Write>, value: Option<impl itoa::Integer>) -> csv::Result<()> {
    match value {
        Some(value) => out.write_field(itoa::Buffer::new().format(value)),
        None => out.write_field(""),
    }
}
