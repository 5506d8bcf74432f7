use std::{
    fmt, fs,
    io::Write,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use tempfile::NamedTempFile;

use super::{PATIENCE, within};

/// A child that is killed when this is dropped.
pub struct Process {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdin(Stdio::piped()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn type_in(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    /// Returns once all its threads stand still.
    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
        assert!(matches!(waitpid(self.pid(), Some(WaitPidFlag::WUNTRACED)), Ok(WaitStatus::Stopped(..))));
    }

    pub fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// The most memory that it has had resident.
    pub fn peak_memory_mib(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap() >> 10
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }

    /// What it has printed so far.
    pub fn output(&self) -> Output {
        let read = |file: &NamedTempFile| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Output { code: None, stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }

    /// Waits for `text` in its log, and returns the word that follows.
    #[track_caller]
    pub fn await_log(&mut self, text: &str) -> String {
        let found = within(PATIENCE, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let log = self.output().stderr;
            let line = log.split_once(text).and_then(|(_, rest)| rest.split_once('\n'));
            let word = line.map(|(line, _)| line.split_whitespace().next().unwrap_or_default().to_owned());
            (has_ended || word.is_some()).then_some(word)
        });
        let Some(word) = found.flatten() else { panic!("it never logged {text:?}") };
        word
    }

    /// Closes its input, and waits for its end.
    #[track_caller]
    pub fn finish(&mut self) -> Output {
        self.finish_within(PATIENCE)
    }

    #[track_caller]
    pub fn finish_within(&mut self, limit: Duration) -> Output {
        drop(self.child.stdin.take());
        let status = within(limit, || self.child.try_wait().unwrap()).expect("the process ends");
        Output { code: status.code(), ..self.output() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if thread::panicking() {
            eprintln!("process {}: {}", self.child.id(), self.output());
        }
    }
}

pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code) && !self.contains("panicked"), "expected exit {code}: {self}");
        self
    }

    pub fn contains(&self, text: &str) -> bool {
        self.stdout.contains(text) || self.stderr.contains(text)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.contains(text), "expected {text:?}: {self}");
        self
    }

    /// A run that was stopped by a signal, and in which the check found nothing wrong.
    #[track_caller]
    pub fn was_only_interrupted(self) -> Self {
        assert!(self.headline().contains("INCONCLUSIVE") && self.headline().contains("interrupted"), "{self}");
        self.exits(3)
    }

    /// The first line of a report.
    pub fn headline(&self) -> &str {
        self.stdout.lines().next().unwrap_or_default()
    }

    /// Exit 2, and nothing but one line that names the cause.
    #[track_caller]
    pub fn refuses(self, cause: &str) {
        assert!(self.stdout.is_empty() && self.stderr.lines().count() == 1, "expected one line: {self}");
        self.exits(2).says(cause);
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit {:?}\n--- stdout\n{:.6000}--- stderr\n{:.6000}", self.code, self.stdout, self.stderr)
    }
}
