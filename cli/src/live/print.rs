//! Updates as text, CSV and JSON. Each is written as it lies, with no map and no sort, since it may hold millions of keys.

use std::io::{self, Write};

use kafkatable::{live::Update, text::counted};
use kafkatable_runfolder::sheet;
use serde_json::ser::Formatter;

pub fn text(out: &mut impl Write, update: &Update) -> io::Result<()> {
    let keys = counted(update.values.len() as u64, "key");
    writeln!(out, "offset {}: {keys}{}", update.offset, if update.whole { "" } else { " changed" })?;
    update.values.iter().try_for_each(|(key, value)| writeln!(out, "  {key:?} {value}"))
}

pub fn csv(out: &mut impl Write, update: &Update) -> io::Result<()> {
    let (mut rows, offset) = (csv::Writer::from_writer(out), update.offset.to_string());
    let mut row = |cells: [&str; 3]| {
        rows.write_record(cells).map_err(|error| match error.kind() {
            // The kind tells a reader that has left from a failure.
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    };
    row(["key", "value", "offset"])?;
    update.values.iter().try_for_each(|(key, value)| row([&sheet::text(key), &value.to_string(), &offset]))?;
    rows.flush()
}

pub fn scan_json(out: &mut impl Write, update: &Update) -> io::Result<()> {
    write!(out, r#"{{"offset":{},"#, update.offset)?;
    end_json(out, update)
}

pub fn watch_json(out: &mut impl Write, update: &Update) -> io::Result<()> {
    write!(out, r#"{{"offset":{},"whole":{},"#, update.offset, update.whole)?;
    end_json(out, update)
}

fn end_json(out: &mut impl Write, update: &Update) -> io::Result<()> {
    out.write_all(br#""values":"#)?;
    let entries = update.values.iter().map(|(key, value)| (key, value));
    serde::Serializer::collect_map(&mut serde_json::Serializer::with_formatter(&mut *out, Inert), entries)?;
    out.write_all(b"}\n")
}

/// Also escapes the characters that JSON allows but a terminal acts on.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        let acts =
            |character| matches!(character, '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let mut written = 0;
        for (place, character) in fragment.char_indices().filter(|&(_, character)| acts(character)) {
            write!(out, "{}\\u{:04x}", &fragment[written..place], u32::from(character))?;
            written = place + character.len_utf8();
        }
        out.write_all(&fragment.as_bytes()[written..])
    }
}
