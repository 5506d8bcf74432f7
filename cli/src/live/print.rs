//! Updates as text, CSV and JSON. Each is written as it lies, with no map and no sort, since it may hold millions of keys.

use std::io::{self, Write};

use kafkatable::{Shard, Shards, Value, live::Update, text::counted};
use kafkatable_report::escape;
use kafkatable_runfolder::sheet;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

type Entry<'a> = (&'a str, Value<&'a str>);

/// A removed key is among them, as missing.
fn entries(update: &Update<Value>) -> impl Iterator<Item = Entry<'_>> {
    let removed = update.removed.iter().map(|key| (key.as_str(), Value::Missing));
    update.values.iter().map(|(key, value)| (key.as_str(), value.borrowed())).chain(removed)
}

/// Tells the user what a table with shards does not promise.
pub fn note_shards(shards: Shards) {
    if shards != Shards::ONE {
        crate::system::say(format_args!(
            "note: each of the {shards} shards is shown as of an offset of its own; together they are not one moment"
        ));
    }
}

pub fn text(out: &mut impl Write, update: &Update<Value>) -> io::Result<()> {
    let keys = counted((update.values.len() + update.removed.len()) as u64, "key");
    let changed = if update.whole { "" } else { " changed" };
    writeln!(out, "{}offset {}: {keys}{changed}", update.shard.label(), update.offset)?;
    text_entries(out, entries(update))
}

pub fn text_entries<'a>(out: &mut impl Write, mut entries: impl Iterator<Item = Entry<'a>>) -> io::Result<()> {
    entries.try_for_each(|(key, value)| match value {
        Value::Count(count) => writeln!(out, "  {key:?} {count}"),
        Value::Text(text) => writeln!(out, "  {key:?} {text:?}"),
        Value::Missing => writeln!(out, "  {key:?} null"),
    })
}

/// A table with shards has a column more.
pub fn csv(out: &mut impl Write, updates: &[Update<Value>]) -> io::Result<()> {
    let width = if updates.iter().all(|update| update.shard == Shard::WHOLE) { 3 } else { 4 };
    let mut rows = csv::Writer::from_writer(out);
    let mut row = |cells: [&str; 4]| {
        rows.write_record(&cells[..width]).map_err(|error| match error.kind() {
            // The kind tells a reader that has left from a failure.
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    };
    row(["key", "value", "offset", "shard"])?;
    for update in updates {
        // A spreadsheet would take 2/8 for a date.
        let (offset, shard) = (update.offset.to_string(), update.shard.number().to_string());
        entries(update).try_for_each(|(key, value)| {
            let value = value.text().map_or_else(|| value.to_string(), sheet::text);
            row([&sheet::text(key), &value, &offset, &shard])
        })?;
    }
    rows.flush()
}

pub fn scan_json(out: &mut impl Write, update: &Update<Value>) -> io::Result<()> {
    begin_json(out, update.shard)?;
    write!(out, r#""offset":{},"#, update.offset)?;
    end_json(out, update)
}

pub fn watch_json(out: &mut impl Write, update: &Update<Value>) -> io::Result<()> {
    begin_json(out, update.shard)?;
    write!(out, r#""offset":{},"whole":{},"#, update.offset, update.whole)?;
    end_json(out, update)
}

/// Opens an object about one shard.
pub fn begin_json(out: &mut impl Write, shard: Shard) -> io::Result<()> {
    match shard {
        Shard::WHOLE => out.write_all(b"{"),
        _ => write!(out, r#"{{"shard":{},"shards":{},"#, shard.number(), shard.shards()),
    }
}

fn end_json(out: &mut impl Write, update: &Update<Value>) -> io::Result<()> {
    out.write_all(br#""values":"#)?;
    json_entries(out, entries(update))?;
    out.write_all(b"}\n")
}

pub fn json_entries<'a>(out: &mut impl Write, entries: impl Iterator<Item = Entry<'a>>) -> io::Result<()> {
    let mut serializer = serde_json::Serializer::with_formatter(out, Inert);
    Ok(serializer.collect_map(entries.map(|(key, value)| (key, Json(value))))?)
}

struct Json<'a>(Value<&'a str>);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Count(count) => out.serialize_i32(count),
            Value::Text(text) => out.serialize_str(text),
            Value::Missing => out.serialize_none(),
        }
    }
}

/// Also escapes the characters that JSON allows but a terminal acts on.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        escape::write_json(out, fragment)
    }
}
