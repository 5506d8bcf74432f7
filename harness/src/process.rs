//! A child in a process group of its own, which does not outlive the harness however that ends.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

pub struct Process {
    child: Child,
    /// A shell that waits for the end of a pipe from us, and then kills the group. It covers our own SIGKILL.
    guardian: Child,
    ended: Option<ExitStatus>,
}

impl Process {
    /// Starts `command` with `input` on its standard input, and appends what it prints to `output`.
    pub fn spawn(mut command: Command, input: &str, output: &Path) -> io::Result<Self> {
        fs::create_dir_all(output.parent().unwrap_or(output))?;
        let output = File::options().create(true).append(true).open(output)?;
        let mut guardian = Command::new("/bin/sh")
            .args(["-c", "read -r group && { read -r _; kill -s KILL -- \"-$group\"; }"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let spawned = command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output).process_group(0).spawn();
        let mut process = Self { child: spawned.inspect_err(|_| _ = guardian.wait())?, guardian, ended: None };
        writeln!(process.guardian.stdin.as_mut().expect("piped"), "{}", process.child.id())?;
        // A child that has died already is noticed by its status.
        _ = process.child.stdin.take().expect("piped").write_all(input.as_bytes());
        Ok(process)
    }

    /// Signals the whole group, unless it has ended and its id may be another's.
    pub fn signal(&self, signal: Signal) {
        if self.ended.is_none() {
            _ = killpg(Pid::from_raw(self.child.id() as i32), signal);
        }
    }

    /// How it ended, if it has. What it left running is then killed.
    pub fn ended(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none() && matches!(self.child.try_wait(), Ok(Some(_))) {
            self.kill();
        }
        self.ended
    }

    fn kill(&mut self) {
        self.signal(Signal::SIGKILL);
        _ = self.guardian.kill();
        _ = self.guardian.wait();
        self.ended = self.child.wait().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The last line that a child printed, for a message about its end.
pub fn last_words(output: &Path) -> String {
    let text = fs::read(output).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    let line = text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
    format!("{} (see {})", kafkatable::text::Printable(&line.chars().take(300).collect::<String>()), output.display())
}
