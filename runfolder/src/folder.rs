//! Where a run's files lie.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::SystemTime,
};

use kafkatable_protocol::Shard;

use crate::{Error, FORMAT, Run};

const RESULTS: &str = "results";

#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

/// A replica's `debug` state, as one `Snapshot` message.
pub struct StateFile {
    pub replica: String,
    pub path: PathBuf,
    /// False for a state that was recorded after a restart.
    pub is_final: bool,
}

impl RunFolder {
    /// A folder that is taken as it is.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// A folder for a new run: `chosen`, which must not hold one already, or else a new one under `results/`.
    pub fn create(chosen: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = chosen else { return Self::create_dated() };
        fs::create_dir_all(path).map_err(Error::at(path))?;
        let folder = Self::at(path);
        let own = [folder.run_file(), folder.history(), folder.log(), folder.states(), folder.numbered(1).0];
        match own.iter().find(|path| path.exists()) {
            Some(_) => Err(Error::at(path)("it holds a run already; remove it or choose another folder")),
            None => Ok(folder),
        }
    }

    fn create_dated() -> Result<Self, Error> {
        let results = Path::new(RESULTS);
        fs::create_dir_all(results).map_err(Error::at(results))?;
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "-");
        let mut name = time.clone();
        for number in 2.. {
            match fs::create_dir(results.join(&name)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => name = format!("{time}-{number}"),
                created => {
                    created.map_err(Error::at(results))?;
                    break;
                }
            }
        }
        // The link is a convenience, and not every file system has links.
        let latest = results.join("latest");
        if latest.is_symlink() {
            _ = fs::remove_file(&latest);
        }
        _ = symlink(&name, latest);
        Ok(Self(results.join(name)))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder of one run of a series.
    pub fn numbered(&self, number: usize) -> Self {
        Self(self.0.join(format!("run-{number}")))
    }

    /// Where one shard's states, probes, faults and `watched.pb` lie. Without shards that is the run's own folder.
    pub fn of_shard(&self, shard: Shard) -> Self {
        if shard == Shard::WHOLE { self.clone() } else { Self(self.0.join(format!("shard-{}", shard.number()))) }
    }

    fn run_file(&self) -> PathBuf {
        self.0.join("run.json")
    }

    pub fn history(&self) -> PathBuf {
        self.0.join("history.csv")
    }

    pub fn watched(&self) -> PathBuf {
        self.0.join("watched.pb")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub fn faults(&self) -> PathBuf {
        self.0.join("faults.csv")
    }

    pub fn summary(&self) -> PathBuf {
        self.0.join("summary.json")
    }

    fn states(&self) -> PathBuf {
        self.0.join("states")
    }

    /// The calls with which the harness asked each replica alone. They are no part of the load, or of its figures.
    pub fn probes(&self) -> PathBuf {
        self.states().join("probes.csv")
    }

    /// What a child process printed.
    pub fn output(&self, process: &str) -> PathBuf {
        self.0.join("output").join(format!("{process}.log"))
    }

    /// `None` if the folder has no `run.json`.
    pub fn read_run(&self) -> Result<Option<Run>, Error> {
        let path = self.run_file();
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(Error::at(&path))?,
        };
        let run: Run = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Error::at(&path))?;
        if run.format > FORMAT {
            return Err(Error::at(&path)(format!(
                "its format is {}, and this kafkatable reads up to {FORMAT}",
                run.format
            )));
        }
        Ok(Some(run))
    }

    pub fn write_run(&self, run: &Run) -> Result<(), Error> {
        Self::write_whole(&self.run_file(), &serde_json::to_vec_pretty(run).map_err(Error::at(&self.0))?)
    }

    /// Saves a replica's state: its final one, or the one after the run's `restart`th restart.
    pub fn write_state(&self, replica: &str, restart: Option<usize>, state: &[u8]) -> Result<(), Error> {
        let folder = restart.map_or(self.states(), |number| self.states().join(format!("restart-{number}")));
        Self::write_whole(&folder.join(format!("{replica}.pb")), state)
    }

    pub fn state_files(&self) -> Result<Vec<StateFile>, Error> {
        let mut files = Vec::new();
        let mut folders: Vec<_> = Some(self.states()).filter(|path| path.is_dir()).into_iter().collect();
        while let Some(folder) = folders.pop() {
            let is_final = folder == self.states();
            for entry in fs::read_dir(&folder).map_err(Error::at(&folder))? {
                let path = entry.map_err(Error::at(&folder))?.path();
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                match name.strip_suffix(".pb").filter(|_| !name.starts_with('.')) {
                    Some(replica) => files.push(StateFile { replica: replica.to_owned(), path, is_final }),
                    None if is_final && path.is_dir() => folders.push(path),
                    None => {}
                }
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    /// Writes a file so that a kill or a full disk leaves the old one or the new one, never a part.
    pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
        let new = path.with_added_extension("new");
        fs::create_dir_all(path.parent().unwrap_or(path))
            .and_then(|()| fs::write(&new, bytes))
            .and_then(|()| fs::rename(&new, path))
            .map_err(Error::at(path))
    }
}
