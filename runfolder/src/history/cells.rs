//! Reads single cells: exactly, or not at all.

use kafkatable_protocol::{Method, Outcome, StatusCode, history::FOUND};

pub type Problem = &'static str;

/// The digits that a spreadsheet keeps.
const SPREADSHEET_DIGITS: u32 = 15;

/// Whether a cell is `word`, in any letter case and however its parts are joined.
#[inline]
pub fn is_word(cell: &[u8], word: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| !b"_- \t".contains(byte)).map(u8::to_ascii_lowercase)
    }
    cell == word.as_bytes() || letters(cell).eq(letters(word.as_bytes()))
}

#[inline]
pub fn text(cell: &[u8]) -> Result<&str, Problem> {
    str::from_utf8(cell).map_err(|_| "is not UTF-8; save the file in that encoding")
}

#[inline]
pub fn optional_number<T: TryFrom<i64>>(cell: &[u8]) -> Result<Option<T>, Problem> {
    if cell.is_empty() {
        return Ok(None);
    }
    let Some(number) = atoi_simd::parse::<i64, false, false>(cell).map(Some).or_else(|_| unusual_number(cell))? else {
        return Ok(None);
    };
    T::try_from(number).map(Some).map_err(|_| "does not fit 32 bits")
}

#[inline]
pub fn number<T: TryFrom<i64>>(cell: &[u8]) -> Result<T, Problem> {
    optional_number(cell)?.ok_or("is empty, and a number is needed")
}

#[cold]
fn unusual_number(cell: &[u8]) -> Result<Option<i64>, Problem> {
    let cell = text(cell)?.trim();
    // A data frame writes 5.0 in a column that has gaps. "5.000" could be five thousand.
    let whole = cell.strip_suffix(".0").filter(|whole| whole.len() <= SPREADSHEET_DIGITS as usize).unwrap_or(cell);
    match whole.parse() {
        Ok(number) => Ok(Some(number)),
        Err(_) if cell.is_empty() => Ok(None),
        Err(_) if cell.contains(['e', 'E']) && cell.replace(',', ".").parse::<f64>().is_ok() => {
            Err("has lost digits to scientific notation; use the file as it was before a spreadsheet saved it")
        }
        Err(_) => Err("is not a whole number in plain digits"),
    }
}

#[inline]
pub fn method(cell: &[u8]) -> Result<Method, Problem> {
    let find = |is: fn(&[u8], &str) -> bool| Method::ALL.into_iter().find(|method| is(cell, method.name()));
    let exact = find(|cell, name| cell == name.as_bytes());
    exact.or_else(|| find(is_word)).ok_or("is none of inc, get, set, lookup and remove")
}

/// A lookup's outcome, beside the `value` that it saw.
#[inline]
pub fn is_found(cell: &[u8], value: &str) -> Result<bool, Problem> {
    match (cell.trim_ascii(), value) {
        (cell, _) if is_word(cell, FOUND) => Ok(true),
        (cell, "") if is_word(cell, Outcome::NotFound.as_str_name()) => Ok(false),
        (b"", "") => Err("does not tell an empty value from a missing key; a lookup needs FOUND or NOT_FOUND"),
        (b"", _) => Ok(true),
        _ => Err("is neither FOUND, nor NOT_FOUND beside an empty value"),
    }
}

#[inline]
pub fn status(cell: &[u8]) -> Result<StatusCode, Problem> {
    match StatusCode::all().find(|code| is_word(cell, code.name())) {
        Some(code) => Ok(code),
        // As Go spells it.
        None if is_word(cell, "canceled") => Ok(StatusCode::Cancelled),
        None => Err("is neither ok nor the name of a gRPC code"),
    }
}

#[inline]
pub fn outcome(cell: &[u8]) -> Result<Outcome, Problem> {
    use Outcome::*;
    if cell.trim_ascii().is_empty() {
        return Ok(Unspecified);
    }
    let known = [Applied, BelowZero, Overflow, Stale, NotFound, Unspecified]
        .into_iter()
        .find(|outcome| is_word(cell, outcome.as_str_name()));
    known.ok_or("is none of APPLIED, BELOW_ZERO, OVERFLOW, STALE, NOT_FOUND and UNSPECIFIED")
}

/// Notices times whose digits past the fifteenth have all become zeros. One such time proves nothing; a file of them
/// does, unless the fourteenth and fifteenth are zeros too, as from a clock that counts milliseconds.
#[derive(Default)]
pub struct Rounding {
    zeros: u32,
    has_exact: bool,
    first: Option<(u64, i64)>,
}

impl Rounding {
    #[inline]
    pub fn see(&mut self, line: u64, time: i64) {
        if self.has_exact || time < 10_i64.pow(SPREADSHEET_DIGITS) {
            return;
        }
        let lost = time.ilog10() + 1 - SPREADSHEET_DIGITS;
        self.has_exact = time % 10_i64.pow(lost) != 0;
        self.zeros = self.zeros.saturating_add(lost);
        if time % 10_i64.pow(lost + 2) != 0 {
            self.first.get_or_insert((line, time));
        }
    }

    /// The line and the value of the first rounded time.
    pub fn found(&self) -> Option<(u64, i64)> {
        self.first.filter(|_| !self.has_exact && self.zeros >= 6)
    }
}
