//! One line that moves on a terminal, and plain lines now and then elsewhere.

use std::{
    io::{IsTerminal, stderr},
    sync::Mutex,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kafkatable::text::grouped;
use kafkatable_loadgen::{Length, Load, Progress};
use kafkatable_runfolder::latency::micros;

use crate::system::say;

const STEPS: f64 = 1000.0;

pub struct Line {
    bar: Option<ProgressBar>,
    started: Instant,
    /// When the next plain line is due.
    due: Mutex<Duration>,
}

impl Line {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}").expect("a valid template");
        let bar = stderr()
            .is_terminal()
            .then(|| ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear));
        Self { bar, started: Instant::now(), due: Mutex::new(Duration::from_millis(1500)) }
    }

    /// `share` is from 0 to 1.
    pub fn show(&self, share: f64, text: impl FnOnce() -> String) {
        if let Some(bar) = &self.bar {
            bar.set_position((share * STEPS) as u64);
            return bar.set_message(text());
        }
        let elapsed = self.started.elapsed();
        if let Ok(mut due) = self.due.lock()
            && elapsed >= *due
        {
            // Ever rarer, so that a long run does not fill a CI log.
            *due = elapsed + (elapsed / 5).clamp(Duration::from_secs(1), Duration::from_secs(60));
            say(text());
        }
    }

    pub fn show_load(&self, load: &Load, progress: Progress) {
        let share = match load.length {
            Length::Time(time) => progress.elapsed.div_duration_f64(load.warmup + time),
            Length::Operations(count) => progress.operations as f64 / count.get() as f64,
        };
        self.show(share, || {
            let state = match progress.last_second {
                _ if progress.elapsed < load.warmup => ", warming up".to_owned(),
                Some(last) => format!(", {}/s, p99 {}", grouped(last.ops_per_s as u64), micros(last.p99_us)),
                None => String::new(),
            };
            format!("{} s: {} operations{state}", progress.elapsed.as_secs(), grouped(progress.operations))
        });
    }

    pub fn show_replay(&self, done: u64, all: u64) {
        self.show(done as f64 / all as f64, || format!("checking: {} of {} records", grouped(done), grouped(all)));
    }
}
