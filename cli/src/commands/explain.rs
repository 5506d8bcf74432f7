//! `checker --explain` and `--explain-key`.

use std::{
    io::{BufWriter, Write, stdout},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use kafkatable::{
    Xid,
    text::{Quoted, counted},
};
use kafkatable_checker::{Event, Question, Traced, trace};
use kafkatable_kafka::Log;

use crate::system;

const UNKNOWN: u8 = 3;
/// The last millisecond of the year 9999, which is as far as RFC 3339 goes.
const TIMESTAMP_MAX_MS: i64 = 253_402_300_799_999;

#[derive(clap::Args)]
#[command(next_help_heading = "Explain, instead of checking", group = clap::ArgGroup::new("question").args(["explain", "explain_key"]))]
pub struct ExplainArgs {
    /// Show what became of one request
    #[arg(long, value_name = "CLIENT:COUNTER")]
    explain: Option<Xid>,
    /// Show the records of one key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    explain_key: Option<String>,
    /// List only records from this time on: 2027-01-02T10:00:00Z, a date in UTC, or how long ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = time_ms, requires = "question")]
    since: Option<i64>,
    /// List only records up to this time
    #[arg(long, value_name = "TIME", value_parser = time_ms, requires = "question")]
    until: Option<i64>,
}

fn time_ms(text: &str) -> Result<i64, String> {
    let at = humantime::parse_rfc3339_weak(text)
        .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} 00:00:00")))
        .ok();
    let time = at.or_else(|| SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?));
    let since_epoch = time
        .ok_or("give a time in UTC, such as 2027-01-02T10:00:00Z, or how long ago, such as 2h")?
        .duration_since(UNIX_EPOCH);
    Ok(since_epoch.unwrap_or_default().as_millis() as i64)
}

fn time_of(event: &Event) -> String {
    match event.timestamp_ms {
        ms @ 0..=TIMESTAMP_MAX_MS => {
            humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(ms as u64)).to_string()
        }
        _ => "(no time)".to_owned(),
    }
}

impl ExplainArgs {
    pub fn is_asked(&self) -> bool {
        self.explain.is_some() || self.explain_key.is_some()
    }

    pub fn answer(&self, log: &mut dyn Log) -> anyhow::Result<u8> {
        let question = self
            .explain
            .clone()
            .map_or_else(|| Question::Key(self.explain_key.clone().unwrap_or_default()), Question::Request);
        let times = self.since.unwrap_or(i64::MIN)..=self.until.unwrap_or(i64::MAX);
        let (mut out, mut listed, mut outside) = (BufWriter::new(stdout()), 0, 0);
        let traced = trace(log, &question, &mut |event| {
            if times.contains(&event.timestamp_ms) {
                listed += 1;
                _ = writeln!(out, "{}  {event}", time_of(event));
            } else {
                outside += 1;
            }
        })?;
        drop(out);
        let (is_known, conclusion) = conclude(&question, &traced);
        let covered: Vec<_> = traced.replayed.iter().map(super::topics::offsets).collect();
        let hidden = if outside > 0 { format!(" and {outside} outside the times asked for") } else { String::new() };
        let replayed = if covered.is_empty() { "nothing".to_owned() } else { covered.join(", ") };
        system::print(format_args!(
            "{conclusion}\n{} listed{hidden}; replayed: {replayed}",
            counted(listed, "record")
        ))?;
        Ok(if is_known { 0 } else { UNKNOWN })
    }
}

/// Whether the log settles the question, and what it says.
fn conclude(question: &Question, traced: &Traced) -> (bool, String) {
    let xid = match question {
        Question::Key(key) if traced.is_complete => {
            return (true, format!("{} is {} at the end of the log", Quoted(key), traced.value));
        }
        Question::Key(key) => {
            return (false, format!("the value of {} is unknown: part of the log is missing", Quoted(key)));
        }
        Question::Request(xid) => xid,
    };
    let name = format!("{}:{}", Quoted(&xid.client), xid.counter);
    match &traced.decisive {
        Some(event) if event.xid == *xid => (true, format!("{name} ran once, at {event}")),
        Some(event) => (
            true,
            format!(
                "{name} did not run, and never will: counter {} overtook it at offset {}",
                event.xid.counter, event.offset
            ),
        ),
        None if traced.decided_out_of_sight || !traced.is_complete => {
            (false, format!("the fate of {name} is unknown: that part of the log is gone"))
        }
        None => (true, format!("{name} has not run: it is absent from this log. A retry under the same xid is safe")),
    }
}
