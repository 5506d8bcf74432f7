use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;
use tempfile::TempDir;

use super::{BINARY, Output, Process, shared_kafka, wait_until};

pub type Row = BTreeMap<String, String>;

/// The temporary folder that a test's commands run in. All names are relative to it.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.0).env_remove("KAFKATABLE_LOG").env_remove("KAFKATABLE_REPLICAS");
        command
    }

    /// Starts `kafkatable` with arguments that are split as a shell would.
    pub fn spawn(&self, arguments: &str) -> Process {
        Process::spawn(self.command(BINARY).args(shlex::split(arguments).unwrap()))
    }

    #[track_caller]
    pub fn kafkatable(&self, arguments: &str) -> Output {
        self.spawn(arguments).finish()
    }

    /// Starts `kafkatable run` on the Kafka under test.
    pub fn spawn_run(&self, flags: &str) -> Process {
        let kafka = shared_kafka().map(|address| format!("--kafka {address}")).unwrap_or_default();
        self.spawn(&format!("run {kafka} {flags}"))
    }

    #[track_caller]
    pub fn run(&self, flags: &str) -> Output {
        self.spawn_run(flags).finish()
    }

    /// Waits until the load of a run folder is well under way.
    #[track_caller]
    pub fn await_load(&self, folder: &str) {
        let history = self.path(folder).join("history.csv");
        wait_until("the load to begin", || fs::metadata(&history).is_ok_and(|file| file.len() > 10_000));
    }

    /// Copies a recorded run into a folder of its name.
    pub fn copy_sample(&self, name: &str) {
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../checker/tests/samples").join(name);
        for file in files_under(&sample) {
            let copy = self.path(name).join(file.strip_prefix(&sample).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
    }

    pub fn files(&self, folder: &str) -> Vec<PathBuf> {
        files_under(&self.path(folder))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    #[track_caller]
    pub fn summary(&self, folder: &str) -> Value {
        self.json(&format!("{folder}/summary.json"))
    }

    #[track_caller]
    pub fn rows(&self, name: &str) -> Vec<Row> {
        csv::Reader::from_path(self.path(name)).expect(name).deserialize().map(Result::unwrap).collect()
    }

    /// The command lines of the processes that run in this folder, which are those that the test caused.
    pub fn processes(&self) -> Vec<String> {
        let here = self.0.path().canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|process| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&here)))
            .filter_map(|process| Some(fs::read_to_string(process.join("cmdline")).ok()?.replace('\0', " ")))
            .collect()
    }
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}
