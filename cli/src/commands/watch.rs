use std::{
    collections::BTreeMap,
    fmt,
    io::{self, IsTerminal, Write},
    time::{Duration, Instant},
};

use kafkatable::{
    Shard, Value,
    client::Error,
    live::{HEARTBEAT, Update, Watch},
};
use tokio::time::MissedTickBehavior;

use crate::{
    args::{self, ClientArgs},
    live::{
        board::{Board, Order},
        print,
        silences::Silences,
    },
    system,
};

const FRAME: Duration = Duration::from_millis(500);
const SCREEN_USUAL: (usize, usize) = (80, 24);
const CURSOR_HOME: &str = "\x1b[H";
const ERASE_LINE: &str = "\x1b[K";
const ERASE_BELOW: &str = "\x1b[J";

/// Print all keys, and then their new values as they change, until interrupted. Writes nothing to the log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kafkatable watch --replicas localhost:3333,localhost:3334 --format json")]
pub struct Args {
    /// Only the keys that start with this
    #[arg(long, value_name = "TEXT")]
    key_prefix: Option<String>,
    /// On a terminal, text is a live table. JSON is one line per update
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// How long changes are gathered; 0 sends them as soon as they are applied
    #[arg(long, value_name = "TIME", value_parser = args::duration, default_value = "100ms")]
    interval: Duration,
    /// Which keys the live table shows. The largest strings are the longest
    #[arg(long, value_enum, default_value = "largest")]
    top: Order,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        let watch = self.client.client()?.watch_as(self.key_prefix.as_deref().unwrap_or_default(), self.interval);
        let stop = system::stop_on_signal("stopped watching")?;
        let shown = system::runtime()?.block_on(stop.run_until_cancelled(async {
            if self.format == Format::Text && io::stdout().is_terminal() {
                self.draw(watch).await
            } else {
                self.list(watch).await
            }
        }));
        shown.transpose().map(|_| 0)
    }

    async fn list(&self, mut watch: Watch<Value>) -> anyhow::Result<()> {
        let (mut offsets, mut silences) = (BTreeMap::new(), Silences::new(self.client.timeout));
        let mut checks = tokio::time::interval(FRAME);
        checks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let update = tokio::select! {
                update = watch.next() => update,
                _ = checks.tick() => {
                    silences.tick(FRAME).for_each(|shard| {
                        warn(format_args!("{}no replica is sending updates, so the values may be old", shard.label()));
                    });
                    continue;
                }
            };
            let Some(update) = warn_or_fail(update, !offsets.is_empty())? else { continue };
            if silences.end(update.shard) {
                system::say(format_args!("note: {}updates are coming again", update.shard.label()));
            }
            if offsets.is_empty() {
                print::note_shards(update.shard.shards());
            }
            let is_heartbeat = offsets.insert(update.shard, update.offset) == Some(update.offset) && !update.whole;
            let has_reader = system::print_with(|out| match self.format {
                Format::Json if !is_heartbeat => print::watch_json(out, &update),
                Format::Text if update.whole || update.values.len() + update.removed.len() > 0 => {
                    print::text(out, &update)
                }
                _ => Ok(()),
            })?;
            if !has_reader {
                return Ok(());
            }
        }
    }

    async fn draw(&self, mut watch: Watch<Value>) -> anyhow::Result<()> {
        let (mut board, mut heard, mut drawn) = (Board::default(), BTreeMap::new(), Instant::now());
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                update = watch.next() => {
                    let Some(update) = warn_or_fail(update, !heard.is_empty())? else { continue };
                    heard.insert(update.shard, (Instant::now(), watch.replica()));
                    board.apply(update);
                }
                _ = frames.tick() => {
                    let since = std::mem::replace(&mut drawn, Instant::now()).elapsed();
                    let lines = board.frame(&self.source(&heard), self.top, since, screen_size());
                    system::print_with(|out| {
                        write!(out, "{CURSOR_HOME}")?;
                        lines.iter().try_for_each(|line| writeln!(out, "{ERASE_LINE}{line}"))?;
                        write!(out, "{ERASE_BELOW}")
                    })?;
                }
            }
        }
    }

    /// Says so when the numbers on the screen have gone stale.
    fn source(&self, heard: &BTreeMap<Shard, (Instant, usize)>) -> String {
        let Some((stalest, &(at, replica))) = heard.iter().min_by_key(|(_, (at, _))| *at) else {
            return "connecting".to_owned();
        };
        match stalest.shards().all().find(|shard| !heard.contains_key(shard)) {
            Some(silent) => format!("{}no word yet", silent.label()),
            None if at.elapsed() > HEARTBEAT + FRAME => {
                format!("{}no word for {} s", stalest.label(), at.elapsed().as_secs())
            }
            None if heard.len() > 1 => "all up".to_owned(),
            None => format!("from {}", self.client.replicas[replica]),
        }
    }
}

/// Gives `None` after warning of an error that the watch outlasts: one of a single shard, or one after it has begun.
fn warn_or_fail(next: Result<Update<Value>, Error>, has_begun: bool) -> Result<Option<Update<Value>>, Error> {
    let error = match next {
        Ok(update) => return Ok(Some(update)),
        Err(error) => error,
    };
    match &error {
        Error::Rewound { .. } => warn(format_args!("{error}; starting over with its whole state")),
        Error::ShardDown { .. } | Error::NoHolder(_) => warn(&error),
        Error::WatchRefused { shard, .. } if has_begun || *shard != Shard::WHOLE => warn(&error),
        Error::Unreachable { .. } if has_begun => warn(&error),
        _ => return Err(error),
    }
    Ok(None)
}

fn warn(text: impl fmt::Display) {
    system::say(format_args!("warning: {text}"));
}

fn screen_size() -> (usize, usize) {
    terminal_size::terminal_size().map_or(SCREEN_USUAL, |(width, height)| (width.0.into(), height.0.into()))
}
