//! The process's dealings with its surroundings: output, logging, signals and runtimes.

use std::{
    env, fmt,
    io::{self, IsTerminal, Write},
    thread,
};

use anyhow::Context;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

/// What a shell reports for a process that SIGINT ended.
const QUIT: i32 = 130;

/// Writes a result to standard output. A reader that has left, as `head` does, is no error.
pub fn print(text: impl fmt::Display) -> anyhow::Result<()> {
    print_with(|out| writeln!(out, "{}", text.to_string().trim_end_matches('\n'))).map(drop)
}

pub type Stdout = io::BufWriter<io::StdoutLock<'static>>;

/// Writes a result of any size to standard output. Returns whether the reader is still there.
pub fn print_with(write: impl FnOnce(&mut Stdout) -> io::Result<()>) -> anyhow::Result<bool> {
    let mut out = io::BufWriter::with_capacity(64 << 10, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(error).context("cannot write to standard output"),
    }
}

/// Tells the user something on standard error.
pub fn say(text: impl fmt::Display) {
    _ = writeln!(io::stderr().lock(), "{text}");
}

pub fn start_logging(usual: tracing::Level) -> anyhow::Result<()> {
    let level = env::var("KAFKATABLE_LOG").map_or(Ok(usual), |level| level.parse()).context("KAFKATABLE_LOG")?;
    let logger = tracing_subscriber::fmt().with_writer(io::stderr).with_ansi(io::stderr().is_terminal());
    logger.with_max_level(level).with_target(false).log_internal_errors(false).init();
    Ok(())
}

pub fn runtime() -> anyhow::Result<Runtime> {
    Builder::new_current_thread().enable_all().build().context("cannot start")
}

/// Half of the cores: librdkafka's threads, and often the other side of the calls, need the rest.
pub fn serving_threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get() / 2).clamp(1, 8)
}

/// A token that the first SIGINT or SIGTERM cancels. The second ends the process.
pub fn stop_on_signal(farewell: &'static str) -> anyhow::Result<CancellationToken> {
    let (runtime, stop) = (runtime()?, CancellationToken::new());
    let (mut interrupt, mut terminate) = {
        let _inside = runtime.enter();
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    let token = stop.clone();
    thread::spawn(move || {
        let mut next = || {
            runtime.block_on(async {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            })
        };
        next();
        say(farewell);
        token.cancel();
        next();
        std::process::exit(QUIT)
    });
    Ok(stop)
}
