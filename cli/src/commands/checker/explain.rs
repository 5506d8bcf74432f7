//! `checker --explain` and `--explain-key`.

use std::{
    io::{BufWriter, Write, stdout},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, ensure};
use kafkatable::{
    Shard, Xid,
    text::{Quoted, counted},
};
use kafkatable_checker::{Event, Question, Traced, trace};
use kafkatable_log::{Log, lacking_shards};

use crate::{exit, system};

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
    /// A redacted log would say of any other key or client that it has no record.
    pub fn refuse_beside(&self, kept: &str) -> anyhow::Result<()> {
        let mut names = self.explain.iter().map(|xid| &xid.client).chain(&self.explain_key);
        ensure!(
            names.all(|name| name.starts_with(kept)),
            "this copy of the log has only the keys and client ids under {kept:?}; give --kafka or --log"
        );
        Ok(())
    }

    pub fn is_asked(&self) -> bool {
        self.explain.is_some() || self.explain_key.is_some()
    }

    pub fn answer(&self, logs: &mut [impl Log]) -> anyhow::Result<u8> {
        let shards = logs.first().context("there is no log to look in; give --kafka or --log")?.topics().shape().shards;
        let key = self.explain_key.clone().unwrap_or_default();
        // An xid does not tell its key, so every shard is searched for it.
        let is_concerned = |shard: Shard| self.explain.is_some() || shard == shards.of_key(&key);
        ensure!(
            logs.iter().any(|log| is_concerned(log.topics().shard())),
            "{} belongs to shard {}, whose log was not read",
            Quoted(&key),
            shards.of_key(&key)
        );
        let is_lacking = lacking_shards(logs).into_iter().any(is_concerned);
        let question = self.explain.clone().map_or_else(|| Question::Key(key.clone()), Question::Request);
        let times = self.since.unwrap_or(i64::MIN)..=self.until.unwrap_or(i64::MAX);
        let (mut out, mut listed, mut outside) = (BufWriter::new(stdout()), 0, 0);
        let (mut traces, mut covered) = (Vec::new(), Vec::new());
        for log in logs.iter_mut().filter(|log| is_concerned(log.topics().shard())) {
            let label = log.topics().shard().label();
            let traced = trace(log, &question, &mut |event| {
                if times.contains(&event.timestamp_ms) {
                    listed += 1;
                    _ = writeln!(out, "{}  {label}{event}", time_of(event));
                } else {
                    outside += 1;
                }
            })?;
            covered.extend(traced.replayed.iter().map(|span| format!("{label}{}", kafkatable::text::offsets(span))));
            traces.push((label, traced));
        }
        drop(out);
        let (is_known, conclusion) = conclude(&question, &traces, is_lacking);
        let hidden = if outside > 0 { format!(" and {outside} outside the times asked for") } else { String::new() };
        let replayed = if covered.is_empty() { "nothing".to_owned() } else { covered.join(", ") };
        system::print(format_args!(
            "{conclusion}\n{} listed{hidden}; replayed: {replayed}",
            counted(listed, "record")
        ))?;
        Ok(if is_known { 0 } else { exit::UNKNOWN })
    }
}

/// Whether the logs settle the question, and what they say. Each trace comes with its shard's label.
fn conclude(question: &Question, traces: &[(String, Traced)], is_lacking: bool) -> (bool, String) {
    let xid = match (question, traces) {
        (Question::Key(key), [(_, traced)]) if traced.is_complete => {
            return (true, format!("{} is {} at the end of the log", Quoted(key), traced.value));
        }
        (Question::Key(key), _) => {
            return (false, format!("the value of {} is unknown: part of the log is missing", Quoted(key)));
        }
        (Question::Request(xid), _) => xid,
    };
    let name = format!("{}:{}", Quoted(&xid.client), xid.counter);
    let decided: Vec<_> =
        traces.iter().filter_map(|(label, traced)| Some((label, traced.decisive.as_ref()?))).collect();
    let is_unknown =
        |traced: &Traced| traced.decisive.is_none() && (traced.decided_out_of_sight || !traced.is_complete);
    let ran: Vec<_> =
        decided.iter().filter(|(_, event)| event.xid == *xid).map(|(label, event)| format!("{label}{event}")).collect();
    match (&ran[..], decided.last()) {
        ([only], _) => (true, format!("{name} ran once, at {only}")),
        ([_, ..], _) => (true, format!("{name} was used for a request in each of several shards: {}", ran.join("; "))),
        _ if is_lacking || traces.iter().any(|(_, traced)| is_unknown(traced)) => {
            (false, format!("the fate of {name} is unknown: that part of the log is gone, or was not read"))
        }
        (_, Some((label, event))) if decided.len() == traces.len() => (
            true,
            format!(
                "{name} did not run, and never will: counter {} overtook it at {label}offset {}",
                event.xid.counter, event.offset
            ),
        ),
        _ => (
            true,
            format!(
                "{name} has not run as far as this log goes; a copy of a log ends when it was made. A retry under the same xid is safe"
            ),
        ),
    }
}
