//! The Kafka that a run uses, and the table that it makes there.

use std::{
    fs,
    net::TcpStream,
    path::PathBuf,
    process::Command,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use kafkatable_broker::frame;
use kafkatable_kafka::{Accepted, Cluster, ClusterLog, Settings, prepare_table};
use kafkatable_log::{Log, Topic, Topics, export};
use kafkatable_runfolder::RunFolder;
use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::{
    Error, Setup,
    port::Port,
    process::{Process, last_words},
};

pub struct Backend {
    pub kafka: Arc<Cluster>,
    /// One for each shard.
    pub shards: Vec<Topics>,
    /// Its data folder is the run's `log/`, so nothing has to be exported.
    embedded: Option<Mutex<Embedded>>,
    /// Shards suffer their faults side by side, and share this. A fault of the broker has it alone.
    pub fault_turn: RwLock<()>,
    keep_topics: bool,
}

struct Embedded {
    program: PathBuf,
    folder: RunFolder,
    port: Port,
    process: Option<Process>,
}

impl Backend {
    pub fn start(setup: &Setup, folder: &RunFolder, prefix: &str) -> Result<Self, Error> {
        let (embedded, kafka) = match &setup.kafka {
            Some(kafka) => (None, Arc::clone(kafka)),
            None => {
                let port = Port::reserve().map_err(Error::system("find a free port"))?;
                let settings = Settings::plain(&port.address.to_string());
                let mut embedded =
                    Embedded { program: setup.program.clone(), folder: folder.clone(), port, process: None };
                embedded.start()?;
                (Some(Mutex::new(embedded)), Cluster::connect(&settings)?)
            }
        };
        let keep_topics = setup.keep_topics;
        let mut backend = Self { kafka, shards: Vec::new(), embedded, fault_turn: RwLock::default(), keep_topics };
        for shard in setup.shape.shards.all() {
            backend.shards.push(prepare_table(&backend.kafka, prefix, setup.shape.kind, shard, Accepted::default())?);
        }
        Ok(backend)
    }

    fn embedded(&self) -> Option<MutexGuard<'_, Embedded>> {
        self.embedded.as_ref().map(|embedded| embedded.lock())
    }

    /// Kills the embedded broker, and starts it again on its files.
    pub fn restart_broker(&self, downtime: Duration) -> Result<(), Error> {
        let mut broker = self.embedded().expect("only scheduled with the embedded broker");
        broker.process = None;
        thread::sleep(downtime);
        broker.start()
    }

    /// Fails if the embedded broker has died, or cannot serve a replica. Neither is that replica's fault.
    pub fn check(&self) -> Result<(), Error> {
        let Some(mut embedded) = self.embedded() else { return Ok(()) };
        embedded.check()?;
        if fs::read_to_string(embedded.folder.output("broker")).is_ok_and(|output| output.contains(frame::NO_GROUPS)) {
            let problem =
                "uses consumer groups, which the embedded broker does not have. Run against Apache Kafka, with --kafka";
            return Err(Error::Process { process: "a replica".to_owned(), problem: problem.to_owned() });
        }
        Ok(())
    }

    /// Leaves the logs in the run folder, and returns where each ends. The replicas have been stopped.
    pub fn finish(mut self, folder: &RunFolder) -> Result<Vec<i64>, Error> {
        // If an export fails, the topics are the only evidence.
        let keep_topics = std::mem::replace(&mut self.keep_topics, true);
        let mut logs: Vec<_> = self.shards.iter().map(|topics| ClusterLog::new(&self.kafka, topics.clone())).collect();
        let ends = match self.embedded {
            Some(_) => logs.iter_mut().map(|log| Ok(log.span(Topic::Operations)?.end)).collect::<Result<_, Error>>()?,
            None => export(&mut logs, &folder.log(), |_, _| 0)?
                .iter()
                .map(|spans| spans[Topic::Operations as usize].end)
                .collect(),
        };
        self.keep_topics = keep_topics;
        Ok(ends)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if self.embedded.is_none() && !self.keep_topics {
            let mut names = self.shards.iter().flat_map(|topics| Topic::ALL.map(|topic| topics.name(topic)));
            let deleted = names.try_for_each(|name| self.kafka.delete(name));
            deleted.unwrap_or_else(|error| tracing::warn!("the run's topics are left: {error}"));
        }
    }
}

impl Embedded {
    fn start(&mut self) -> Result<(), Error> {
        let mut command = Command::new(&self.program);
        command
            .args(["broker", "--port", &self.port.address.port().to_string()])
            .arg("--data")
            .arg(std::path::absolute(self.folder.log()).map_err(Error::system("find the run folder"))?);
        self.process = Some(
            Process::spawn(command, "", &self.folder.output("broker")).map_err(Error::system("start the broker"))?,
        );
        let deadline = Instant::now() + Duration::from_secs(60);
        while let Err(cause) = TcpStream::connect(self.port.address) {
            self.check()?;
            if Instant::now() > deadline {
                return Err(Error::System { action: "reach the embedded broker", cause });
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    fn check(&mut self) -> Result<(), Error> {
        match self.process.as_mut().and_then(Process::ended) {
            Some(status) => {
                let problem = format!("ended ({status}): {}", last_words(&self.folder.output("broker")));
                Err(Error::Process { process: "the embedded broker".to_owned(), problem })
            }
            None => Ok(()),
        }
    }
}
